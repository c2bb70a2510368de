"""Every op, by the name that a case gives it."""

from types import MappingProxyType

from ..op import Op
from .activation_layer import ActivationLayer
from .batch_norm import BatchNorm
from .batch_norm_grad import BatchNormGrad
from .concatenation import Concatenation
from .convolution import Convolution
from .eltwise import Eltwise
from .fully_connected import FullyConnected
from .fully_connected_grad_input import FullyConnectedGradInput
from .fully_connected_grad_weights import FullyConnectedGradWeights
from .gemm import Gemm
from .lrn import Lrn
from .mvn import Mvn
from .permute import Permute
from .pooling import Pooling
from .reorder import Reorder
from .softmax import Softmax

_ALL: tuple[type[Op], ...] = (
    Convolution,
    FullyConnected,
    FullyConnectedGradInput,
    FullyConnectedGradWeights,
    BatchNorm,
    BatchNormGrad,
    Softmax,
    ActivationLayer,
    Reorder,
    Pooling,
    Eltwise,
    Gemm,
    Mvn,
    Lrn,
    Concatenation,
    Permute,
)
OPS = MappingProxyType({op.name: op for op in _ALL})
