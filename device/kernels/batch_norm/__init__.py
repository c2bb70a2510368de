"""Kernels for `batch_norm`."""

from .batch_norm_cooperative import BatchNormCooperative
from .batch_norm_ref import BatchNormRef

KERNELS = (BatchNormRef(), BatchNormCooperative())
