"""Kernels for `mvn`."""
