"""Every op, by the name that a case gives it."""

from .batch_norm import BatchNorm
from .convolution import Convolution
from .fully_connected import FullyConnected
from .fully_connected_grad_input import FullyConnectedGradInput
from .op import Op
from .reorder import Reorder
from .softmax import Softmax

_ALL: tuple[type[Op], ...] = (
    Convolution,
    FullyConnected,
    FullyConnectedGradInput,
    BatchNorm,
    Softmax,
    Reorder,
)
OPS = {op.name: op for op in _ALL}
