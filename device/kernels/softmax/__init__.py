"""Kernels for `softmax`."""

from .softmax_cooperative import SoftmaxCooperative
from .softmax_items_class_optimized import SoftmaxItemsClassOptimized
from .softmax_masked_cooperative import SoftmaxMaskedCooperative
from .softmax_masked_ref import SoftmaxMaskedRef
from .softmax_ref import SoftmaxRef

KERNELS = (
    SoftmaxRef(),
    SoftmaxCooperative(),
    SoftmaxItemsClassOptimized(),
    SoftmaxMaskedRef(),
    SoftmaxMaskedCooperative(),
)
