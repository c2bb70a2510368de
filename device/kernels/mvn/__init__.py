"""Kernels for `mvn`."""

from .mvn_cooperative import MvnCooperative
from .mvn_ref import MvnRef

KERNELS = (MvnRef(), MvnCooperative())
