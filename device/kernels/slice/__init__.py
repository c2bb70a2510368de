"""Kernels for `slice`."""

from .slice_ref import SliceRef

KERNELS = (SliceRef(),)
