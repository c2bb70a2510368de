"""Kernels for `concatenation`."""

from .concatenation_ref import ConcatenationRef
from .concatenation_vectors import ConcatenationVectors

KERNELS = (ConcatenationRef(), ConcatenationVectors())
