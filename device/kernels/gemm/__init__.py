"""Kernels for `gemm`."""

from .gemm_ref import GemmRef
from .gemm_tiled import (
    GemmBulkTiles,
    GemmLocalTiles,
    GemmRegisterTiles,
    GemmTensorStreams,
    GemmTensorTiles,
    GemmVectorStreams,
)

KERNELS = (
    GemmRef(),
    GemmLocalTiles(),
    GemmRegisterTiles(),
    GemmVectorStreams(),
    GemmTensorStreams(),
    GemmBulkTiles(),
    GemmTensorTiles(),
)
