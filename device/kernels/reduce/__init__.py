"""Kernels for `reduce`."""

from .reduce_cooperative import ReduceCooperative
from .reduce_ref import ReduceRef

KERNELS = (ReduceRef(), ReduceCooperative())
