"""A wrapper for each of MNN's kernels, which sends what its host would."""
