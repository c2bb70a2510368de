"""Kernels for `quantise`, and the indexing of scales that `dequantise` also uses."""

from .quantise_ref import QuantiseRef
from .quantise_vectors import QuantiseVectors

KERNELS = (QuantiseRef(), QuantiseVectors())
