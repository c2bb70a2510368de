"""Kernels for `glu`."""

from .glu_ref import GluRef
from .glu_vectors import GluVectors

KERNELS = (GluRef(), GluVectors())
