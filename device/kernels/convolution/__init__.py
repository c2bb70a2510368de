"""Kernels for `convolution`."""
