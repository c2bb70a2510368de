"""Careful timing of kernels that are right."""
