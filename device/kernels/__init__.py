"""A folder for each op's kernels, beside the code and headers that they share."""
