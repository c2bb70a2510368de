"""Kernels for `gather`."""

from .gather_decoded import GatherDecoded
from .gather_ref import GatherRef
from .gather_vectors import GatherVectors

KERNELS = (GatherRef(), GatherVectors(), GatherDecoded())
