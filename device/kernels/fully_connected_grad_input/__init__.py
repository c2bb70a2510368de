"""Kernels for `fully_connected_grad_input`."""

from .grad_input_ref import GradInputRef
from .grad_input_tiled import (
    GradInputBulkTiles,
    GradInputLocalTiles,
    GradInputRegisterTiles,
    GradInputTensorTiles,
)

KERNELS = (
    GradInputRef(),
    GradInputLocalTiles(),
    GradInputRegisterTiles(),
    GradInputBulkTiles(),
    GradInputTensorTiles(),
)
