"""Kernels for `permute`."""
