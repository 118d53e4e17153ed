"""DTW's relatives, one to a file. Each has its recurrence in kernels/rules/, under the same name."""
