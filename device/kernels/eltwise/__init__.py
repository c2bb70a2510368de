"""Kernels for `eltwise`."""

from .eltwise_exact import EltwiseExact
from .eltwise_ref import EltwiseRef
from .eltwise_vectors import EltwiseVectors

KERNELS = (EltwiseRef(), EltwiseVectors(), EltwiseExact())
