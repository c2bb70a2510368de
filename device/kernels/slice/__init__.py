"""Kernels for `slice`."""

from .slice_ref import SliceRef
from .slice_vectors import SliceVectors

KERNELS = (SliceRef(), SliceVectors())
