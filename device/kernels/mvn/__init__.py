"""Kernels for `mvn`."""

from .mvn_cooperative import MvnCooperative
from .mvn_extended import MvnExtended
from .mvn_ref import MvnRef

KERNELS = (MvnRef(), MvnCooperative(), MvnExtended())
