"""Kernels for `batch_norm`."""
