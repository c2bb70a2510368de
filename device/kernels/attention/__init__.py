"""Kernels for `attention`."""

from .attention_ref import AttentionRef
from .attention_split import AttentionSplit
from .attention_tensor_tiles import AttentionTensorTiles
from .attention_tiled import AttentionTiled

KERNELS = (AttentionRef(), AttentionTiled(), AttentionSplit(), AttentionTensorTiles())
