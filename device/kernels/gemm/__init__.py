"""Kernels for `gemm`, and the tiles that convolution and the fully connected ops also use."""

from .gemm_ref import GemmRef
from .gemm_tiled import GemmLocalTiles, GemmRegisterTiles, GemmTensorTiles

KERNELS = (GemmRef(), GemmLocalTiles(), GemmRegisterTiles(), GemmTensorTiles())
