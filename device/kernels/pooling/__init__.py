"""Kernels for `pooling`."""

from .pooling_columns import PoolingColumns
from .pooling_cooperative import PoolingCooperative
from .pooling_ref import PoolingRef

KERNELS = (PoolingRef(), PoolingColumns(), PoolingCooperative())
