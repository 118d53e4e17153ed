"""DTW's relatives, one to a file. Their recurrences are in kernels/rules/; ADTW and DDTW use DTW's own."""
