"""The ops, kernels and weight formats that there are: the built-in ones, and some plugins'."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ...reference.op import Op
from ...reference.ops.catalogue import OPS
from ...reference.tensors.formats.format import BlockFormat
from ..kernel import Kernel
from ..kernels.catalogue import KERNELS


@dataclass(frozen=True)
class Plugin:
    # A file's path as it was given, or a package's entry point.
    name: str
    file: Path
    is_installed: bool
    kernels: tuple[Kernel[Any], ...]
    ops: tuple[type[Op], ...]
    formats: tuple[BlockFormat, ...] = ()


@dataclass(frozen=True, eq=False)
class Registry:
    """It never changes. Adding a plugin makes another."""

    own_kernels: Sequence[Kernel[Any]] = KERNELS
    plugins: tuple[Plugin, ...] = ()

    @cached_property
    def ops(self) -> Mapping[str, type[Op]]:
        return {**OPS, **{op.name: op for plugin in self.plugins for op in plugin.ops}}

    @cached_property
    def replaced_ops(self) -> frozenset[str]:
        """The built-in ops whose names plugins have taken. Their kernels and cases are left out."""
        return frozenset(name for name, op in OPS.items() if self.ops[name] is not op)

    @cached_property
    def plugin_formats(self) -> Mapping[str, BlockFormat]:
        return {each.name: each for plugin in self.plugins for each in plugin.formats}

    @cached_property
    def plugin_kernels(self) -> tuple[Kernel[Any], ...]:
        return tuple(kernel for plugin in self.plugins for kernel in plugin.kernels)

    @cached_property
    def kernels(self) -> tuple[Kernel[Any], ...]:
        """In the order that breaks ties."""
        own = (kernel for kernel in self.own_kernels if kernel.op.name not in self.replaced_ops)
        return (*own, *self.plugin_kernels)

    def kernels_of(self, op: type[Op]) -> list[Kernel[Any]]:
        return [kernel for kernel in self.kernels if kernel.op is op]

    @property
    def given_plugins(self) -> dict[str, list[str]]:
        """The kernels of each plugin that was named as a file."""
        given = (plugin for plugin in self.plugins if not plugin.is_installed)
        return {plugin.name: [kernel.name for kernel in plugin.kernels] for plugin in given}

    def narrowed_to(self, names: Collection[str]) -> Self:
        """Without the plugins' other kernels. If none of theirs is named, all stay."""
        if not any(kernel.name in names for kernel in self.plugin_kernels):
            return self
        narrowed = (
            replace(plugin, kernels=tuple(each for each in plugin.kernels if each.name in names))
            for plugin in self.plugins
        )
        return replace(self, plugins=tuple(narrowed))

    def with_plugin(self, plugin: Plugin) -> Self:
        return replace(self, plugins=(*self.plugins, plugin))

    def without_plugin(self, file: Path) -> Self:
        return replace(self, plugins=tuple(each for each in self.plugins if each.file != file))


BUILT_IN = Registry()
