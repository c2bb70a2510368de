"""Kernels for `attention`."""

from .attention_ref import AttentionRef
from .attention_register_tiles import AttentionRegisterTiles
from .attention_split import AttentionSplit
from .attention_tensor_tiles import AttentionTensorTiles
from .attention_tiled import AttentionTiled

KERNELS = (
    AttentionRef(),
    AttentionTiled(),
    AttentionSplit(),
    AttentionTensorTiles(),
    AttentionRegisterTiles(),
)
