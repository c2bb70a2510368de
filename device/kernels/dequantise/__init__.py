"""Kernels for `dequantise`."""

from .dequantise_ref import DequantiseRef
from .dequantise_vectors import DequantiseVectors

KERNELS = (DequantiseRef(), DequantiseVectors())
