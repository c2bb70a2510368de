"""Measures the harness itself, by breaking the built-in kernels one edit at a time."""
