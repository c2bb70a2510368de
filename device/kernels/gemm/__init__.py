"""Kernels for `gemm`, and the tiles that convolution and the fully connected ops also use."""
