"""Kernels for `batch_norm_grad`."""

from .batch_norm_grad_cooperative import BatchNormGradCooperative
from .batch_norm_grad_ref import BatchNormGradRef

KERNELS = (BatchNormGradRef(), BatchNormGradCooperative())
