"""Kernels for `lrn`."""

from .lrn_ref import LrnRef
from .lrn_runs import LrnRuns

KERNELS = (LrnRef(), LrnRuns())
