"""Kernels for `softmax`."""

from .softmax_cooperative import SoftmaxCooperative
from .softmax_items_class_optimized import SoftmaxItemsClassOptimized
from .softmax_ref import SoftmaxRef

KERNELS = (SoftmaxRef(), SoftmaxCooperative(), SoftmaxItemsClassOptimized())
