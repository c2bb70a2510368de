"""The built-in kernels, in the order that breaks ties: each op's plain kernel comes first."""

from typing import Any

from ..kernel import Kernel
from .activation.activation_ref import ActivationRef
from .activation.activation_vectors import ActivationVectors
from .batch_norm.batch_norm_cooperative import BatchNormCooperative
from .batch_norm.batch_norm_ref import BatchNormRef
from .batch_norm_grad.batch_norm_grad_cooperative import BatchNormGradCooperative
from .batch_norm_grad.batch_norm_grad_ref import BatchNormGradRef
from .concatenation.concatenation_ref import ConcatenationRef
from .concatenation.concatenation_vectors import ConcatenationVectors
from .convolution.convolution_bfyx_1x1 import ConvolutionBfyx1x1
from .convolution.convolution_bfyx_f16 import ConvolutionBfyxF16
from .convolution.convolution_depthwise import ConvolutionDepthwise
from .convolution.convolution_packed import ConvolutionImad, ConvolutionMmad
from .convolution.convolution_ref import ConvolutionRef
from .convolution.convolution_tiled import (
    ConvolutionLocalTiles,
    ConvolutionRegisterTiles,
    ConvolutionTensorTiles,
)
from .eltwise.eltwise_ref import EltwiseRef
from .eltwise.eltwise_vectors import EltwiseVectors
from .fully_connected.fully_connected_batch_1 import FullyConnectedBatch1
from .fully_connected.fully_connected_packed import FullyConnectedImad, FullyConnectedMmad
from .fully_connected.fully_connected_ref import FullyConnectedRef
from .fully_connected.fully_connected_tiled import (
    FullyConnectedLocalTiles,
    FullyConnectedRegisterTiles,
    FullyConnectedTensorTiles,
)
from .fully_connected_grad_input.grad_input_ref import GradInputRef
from .fully_connected_grad_input.grad_input_tiled import (
    GradInputLocalTiles,
    GradInputRegisterTiles,
    GradInputTensorTiles,
)
from .fully_connected_grad_weights.grad_weights_ref import GradWeightsRef
from .fully_connected_grad_weights.grad_weights_tiled import (
    GradWeightsLocalTiles,
    GradWeightsRegisterTiles,
)
from .gemm.gemm_ref import GemmRef
from .gemm.gemm_tiled import GemmLocalTiles, GemmRegisterTiles, GemmTensorTiles
from .lrn.lrn_ref import LrnRef
from .lrn.lrn_runs import LrnRuns
from .mvn.mvn_cooperative import MvnCooperative
from .mvn.mvn_ref import MvnRef
from .permute.permute_fast import PermuteTiled, PermuteVectors
from .permute.permute_ref import PermuteRef
from .pooling.pooling_columns import PoolingColumns
from .pooling.pooling_cooperative import PoolingCooperative
from .pooling.pooling_ref import PoolingRef
from .reorder.reorder_ref import ReorderRef
from .reorder.reorder_tiled import ReorderTiled
from .softmax.softmax_cooperative import SoftmaxCooperative
from .softmax.softmax_items_class_optimized import SoftmaxItemsClassOptimized
from .softmax.softmax_ref import SoftmaxRef

KERNELS: tuple[Kernel[Any], ...] = (
    ConvolutionRef(),
    ConvolutionLocalTiles(),
    ConvolutionRegisterTiles(),
    ConvolutionTensorTiles(),
    ConvolutionBfyx1x1(),
    ConvolutionBfyxF16(),
    ConvolutionDepthwise(),
    ConvolutionMmad(),
    ConvolutionImad(),
    FullyConnectedRef(),
    FullyConnectedLocalTiles(),
    FullyConnectedRegisterTiles(),
    FullyConnectedBatch1(),
    FullyConnectedTensorTiles(),
    FullyConnectedMmad(),
    FullyConnectedImad(),
    GradInputRef(),
    GradInputLocalTiles(),
    GradInputRegisterTiles(),
    GradInputTensorTiles(),
    GradWeightsRef(),
    GradWeightsLocalTiles(),
    GradWeightsRegisterTiles(),
    BatchNormRef(),
    BatchNormCooperative(),
    BatchNormGradRef(),
    BatchNormGradCooperative(),
    SoftmaxRef(),
    SoftmaxCooperative(),
    SoftmaxItemsClassOptimized(),
    ActivationRef(),
    ActivationVectors(),
    ReorderRef(),
    ReorderTiled(),
    PoolingRef(),
    PoolingColumns(),
    PoolingCooperative(),
    EltwiseRef(),
    EltwiseVectors(),
    GemmRef(),
    GemmLocalTiles(),
    GemmRegisterTiles(),
    GemmTensorTiles(),
    MvnRef(),
    MvnCooperative(),
    LrnRef(),
    LrnRuns(),
    ConcatenationRef(),
    ConcatenationVectors(),
    PermuteRef(),
    PermuteVectors(),
    PermuteTiled(),
)
