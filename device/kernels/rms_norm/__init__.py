"""Kernels for `rms_norm`."""

from .rms_norm_cooperative import RmsNormCooperative
from .rms_norm_ref import RmsNormRef

KERNELS = (RmsNormRef(), RmsNormCooperative())
