"""Kernels for `rope`."""

from .rope_ref import RopeRef
from .rope_vectors import RopeVectors

KERNELS = (RopeRef(), RopeVectors())
