"""Kernels for `convolution`."""

from .convolution_bfyx_1x1 import ConvolutionBfyx1x1
from .convolution_bfyx_f16 import ConvolutionBfyxF16
from .convolution_bulk_tiles import ConvolutionBulkTiles
from .convolution_depthwise import ConvolutionDepthwise
from .convolution_image import ConvolutionImage
from .convolution_packed import ConvolutionImad, ConvolutionMmad
from .convolution_ref import ConvolutionRef
from .convolution_tiled import (
    ConvolutionLocalTiles,
    ConvolutionRegisterTiles,
    ConvolutionTensorTiles,
)

KERNELS = (
    ConvolutionRef(),
    ConvolutionLocalTiles(),
    ConvolutionRegisterTiles(),
    ConvolutionBulkTiles(),
    ConvolutionTensorTiles(),
    ConvolutionBfyx1x1(),
    ConvolutionBfyxF16(),
    ConvolutionDepthwise(),
    ConvolutionMmad(),
    ConvolutionImad(),
    ConvolutionImage(),
)
