"""Kernels for `activation`."""
