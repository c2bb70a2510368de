"""Kernels for `pooling`."""
