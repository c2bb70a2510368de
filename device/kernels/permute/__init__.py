"""Kernels for `permute`."""

from .permute_exact import PermuteExact
from .permute_fast import PermuteTiled, PermuteVectors
from .permute_ref import PermuteRef

KERNELS = (PermuteRef(), PermuteVectors(), PermuteTiled(), PermuteExact())
