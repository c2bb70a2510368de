"""Kernels for `reorder`."""
