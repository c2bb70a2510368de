"""Kernels for `mvn`."""

from .mvn_cooperative import MvnCooperative
from .mvn_extended import MvnExtended
from .mvn_extended_ref import MvnExtendedRef
from .mvn_ref import MvnRef

KERNELS = (MvnRef(), MvnCooperative(), MvnExtendedRef(), MvnExtended())
