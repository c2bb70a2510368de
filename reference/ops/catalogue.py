"""Every op, by the name that a case gives it. Each module of this folder defines one."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from types import MappingProxyType

from ..op import Op


def _defined() -> Iterator[type[Op]]:
    for found in iter_modules([str(Path(__file__).parent)]):
        for each in vars(import_module(f".{found.name}", __package__)).copy().values():
            if isinstance(each, type) and issubclass(each, Op) and "name" in vars(each):
                yield each


OPS = MappingProxyType({op.name: op for op in sorted(_defined(), key=lambda op: op.name)})
