"""Kernels for `concatenation`."""

from .concatenation_copies import ConcatenationCopies
from .concatenation_ref import ConcatenationRef
from .concatenation_vectors import ConcatenationVectors

KERNELS = (ConcatenationRef(), ConcatenationVectors(), ConcatenationCopies())
