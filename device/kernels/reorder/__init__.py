"""Kernels for `reorder`."""

from .reorder_exact import ReorderExact
from .reorder_ref import ReorderRef
from .reorder_tiled import ReorderTiled

KERNELS = (ReorderRef(), ReorderTiled(), ReorderExact())
