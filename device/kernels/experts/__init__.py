"""Kernels for `experts`."""

from .experts_kernels import ExpertsRef, ExpertsStreams, ExpertsTiles

KERNELS = (ExpertsRef(), ExpertsStreams(), ExpertsTiles())
