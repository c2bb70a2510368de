"""Kernels for `permute`."""

from .permute_fast import PermuteTiled, PermuteVectors
from .permute_ref import PermuteRef

KERNELS = (PermuteRef(), PermuteVectors(), PermuteTiled())
