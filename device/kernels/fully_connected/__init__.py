"""Kernels for `fully_connected`."""
