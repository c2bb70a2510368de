"""Kernels for `softmax`."""
