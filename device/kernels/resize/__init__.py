"""Kernels for `resize`."""

from .resize_ref import ResizeRef

KERNELS = (ResizeRef(),)
