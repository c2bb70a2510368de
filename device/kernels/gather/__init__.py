"""Kernels for `gather`."""

from .gather_ref import GatherRef

KERNELS = (GatherRef(),)
