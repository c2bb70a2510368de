"""Kernels for `deconvolution`."""

from .deconvolution_ref import DeconvolutionRef
from .deconvolution_tiled import (
    DeconvolutionLocalTiles,
    DeconvolutionRegisterTiles,
    DeconvolutionTensorTiles,
)

KERNELS = (
    DeconvolutionRef(),
    DeconvolutionLocalTiles(),
    DeconvolutionRegisterTiles(),
    DeconvolutionTensorTiles(),
)
