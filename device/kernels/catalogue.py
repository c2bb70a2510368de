"""The built-in kernels.

Each op's folder lists its own as `KERNELS`, in the order that breaks ties: the plain one first.
"""

from importlib import import_module
from typing import Any

from ...reference.ops.catalogue import OPS
from ..kernel import Kernel

KERNELS: tuple[Kernel[Any], ...] = tuple(
    kernel for name in OPS for kernel in import_module(f".{name}", __package__).KERNELS
)
