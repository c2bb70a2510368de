"""Kernels for `attention`."""

from .attention_ref import AttentionRef

KERNELS = (AttentionRef(),)
