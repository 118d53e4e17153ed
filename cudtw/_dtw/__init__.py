"""DTW: distances, paths, search, averages and neighbours."""
