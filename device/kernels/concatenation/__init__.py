"""Kernels for `concatenation`."""
