"""Kernels for `lrn`."""
