"""Kernels for `gemm`."""

from .gemm_ref import GemmRef
from .gemm_tiled import (
    GemmBulkTiles,
    GemmLocalTiles,
    GemmRegisterTiles,
    GemmTensorStreams,
    GemmTensorTiles,
)

KERNELS = (
    GemmRef(),
    GemmLocalTiles(),
    GemmRegisterTiles(),
    GemmTensorStreams(),
    GemmBulkTiles(),
    GemmTensorTiles(),
)
