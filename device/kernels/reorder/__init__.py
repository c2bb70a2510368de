"""Kernels for `reorder`."""

from .reorder_ref import ReorderRef
from .reorder_tiled import ReorderTiled

KERNELS = (ReorderRef(), ReorderTiled())
