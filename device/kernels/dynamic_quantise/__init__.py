"""Kernels for `dynamic_quantise`."""

from .dynamic_quantise_cooperative import DynamicQuantiseCooperative
from .dynamic_quantise_ref import DynamicQuantiseRef

KERNELS = (DynamicQuantiseRef(), DynamicQuantiseCooperative())
