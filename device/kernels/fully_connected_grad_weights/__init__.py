"""Kernels for `fully_connected_grad_weights`."""

from .grad_weights_ref import GradWeightsRef
from .grad_weights_tiled import GradWeightsLocalTiles, GradWeightsRegisterTiles

KERNELS = (GradWeightsRef(), GradWeightsLocalTiles(), GradWeightsRegisterTiles())
