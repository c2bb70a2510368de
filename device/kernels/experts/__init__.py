"""Kernels for `experts`."""

from .experts_kernels import ExpertsPanels, ExpertsRef, ExpertsStreams, ExpertsTiles

KERNELS = (ExpertsRef(), ExpertsStreams(), ExpertsTiles(), ExpertsPanels())
