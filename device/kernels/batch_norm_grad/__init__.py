"""Kernels for `batch_norm_grad`."""
