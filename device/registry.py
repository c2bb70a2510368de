"""The built-in kernels, in the order that breaks ties: each op's plain kernel comes first."""

from typing import Any

from .batch_norm.batch_norm_cooperative import BatchNormCooperative
from .batch_norm.batch_norm_ref import BatchNormRef
from .convolution.convolution_ref import ConvolutionRef
from .convolution.convolution_tiled import ConvolutionLocalTiles, ConvolutionRegisterTiles
from .fully_connected.fully_connected_ref import FullyConnectedRef
from .fully_connected.fully_connected_tiled import (
    FullyConnectedLocalTiles,
    FullyConnectedRegisterTiles,
)
from .fully_connected_grad_input.grad_input_ref import GradInputRef
from .fully_connected_grad_input.grad_input_tiled import GradInputLocalTiles, GradInputRegisterTiles
from .kernel import Kernel
from .reorder.reorder_ref import ReorderRef
from .softmax.softmax_cooperative import SoftmaxCooperative
from .softmax.softmax_ref import SoftmaxRef

KERNELS: tuple[Kernel[Any], ...] = (
    ConvolutionRef(),
    ConvolutionLocalTiles(),
    ConvolutionRegisterTiles(),
    FullyConnectedRef(),
    FullyConnectedLocalTiles(),
    FullyConnectedRegisterTiles(),
    GradInputRef(),
    GradInputLocalTiles(),
    GradInputRegisterTiles(),
    BatchNormRef(),
    BatchNormCooperative(),
    SoftmaxRef(),
    SoftmaxCooperative(),
    ReorderRef(),
)
