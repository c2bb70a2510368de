"""Kernels for `eltwise`."""
