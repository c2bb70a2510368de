"""Verifies a Python function as a kernel is verified, in the caller's own process."""
