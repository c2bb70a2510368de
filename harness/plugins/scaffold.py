"""Writes a user's own copy of an op's plain kernel, against the public API."""

import ast
import inspect
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import reduce
from math import isinf
from operator import or_
from pathlib import Path
from textwrap import dedent, fill
from types import ModuleType
from typing import Any

from ...device.codegen.includes import HEADERS
from ...device.kernel import Kernel
from ...device.key import Feature
from ...device.select.registry import Registry
from ...reference.errors import InputError
from ...reference.op import Op
from ...reference.tensors.dtypes import DType
from ...reference.tensors.layouts import DATA_LAYOUTS, WEIGHTS_LAYOUTS

_INCLUDE = re.compile(r'#include "(.+)"')
_FOR_8_BITS = (
    *("integer_bias", "quantisation", "calibration"),
    *("affine", "weights_zero", "unsigned_weights"),
)
_CLASS = '''\
class {title}(Kernel[{op}]):
    """{summary}"""

    name = "{name}"
    op = {op}
    # What it takes. A sweep puts each claim to the test, so claim only what the code handles.
    key = Key(
{key}
    )
    # Shapes to try. Each block size n puts n - 1, n, n + 1 and 2.5 n in place of the braces.
    boundaries = {{
{boundaries}
    }}

    def validate(self, op: {op}, device: Capabilities) -> str | None:
        """Why it cannot take a case that its key covers, or None if it can."""
        return None

    def priority(self, op: {op}, device: Capabilities) -> Priority:
        return Priority.P1

{dispatch}'''


def scaffold(op: type[Op], name: str, registry: Registry, api: ModuleType) -> dict[str, str]:
    """The text of each file, by its name. They import only what `api` exports."""
    if not (
        plain := next((each for each in registry.kernels if each.name == f"{op.name}_ref"), None)
    ):
        raise InputError(f"{op.name} has no kernel named {op.name}_ref to start from")
    if plain.op.__name__ not in api.__all__:
        raise InputError(f"{op.name} comes from a plugin; copy its {plain.name} to start from")
    return {f"{name}.py": _python(plain, name, api), f"{name}.cl": _opencl(plain, name)}


def _opencl(plain: Kernel[Any], name: str) -> str:
    included: set[Path] = set()

    def lines(path: Path) -> Iterator[str]:
        """A plugin finds only the common headers, so the op's own are put in place."""
        for line in path.read_text(encoding="utf-8").splitlines():
            if not (include := _INCLUDE.match(line)):
                yield line
                continue
            own = not (HEADERS / include[1]).is_file() or include[1].startswith("..")
            header = (path.parent if own else HEADERS).joinpath(include[1]).resolve()
            if header not in included:
                included.add(header)
                yield from [*lines(header), ""] if own else [line]

    text = "\n\n".join("\n".join(lines(file)).strip() for file in plain.source_files)
    return (
        re.sub(r"\n{3,}", "\n\n", text).replace(f"KERNEL({plain.name})", f"KERNEL({name})") + "\n"
    )


def _key(plain: Kernel[Any]) -> Iterator[str]:
    """Floats in logical order, which is where most kernels start."""
    key = plain.key

    def logical(of_ranks: dict[int, tuple[str, ...]], listed: Any) -> tuple[str, ...]:
        firsts = dict.fromkeys(layouts[0] for _, layouts in sorted(of_ranks.items()))
        return tuple(layout for layout in firsts if layout in listed)

    def usual(dtypes: Collection[DType]) -> tuple[DType, ...]:
        return tuple(each for each in (DType.F32, DType.F16) if each in dtypes) or tuple(dtypes)

    dtypes, out_dtypes = usual(key.dtypes), usual(key.out_dtypes or key.dtypes)
    yield f"dtypes={_literal(dtypes)},"
    if out_dtypes != dtypes:
        yield f"out_dtypes={_literal(out_dtypes)},"
    yield f"layouts={logical(DATA_LAYOUTS, key.layouts)!r},"
    if key.out_layouts is not None:
        yield f"out_layouts={logical(DATA_LAYOUTS, key.out_layouts)!r},"
    if "weights_layout" in plain.op.keys():  # noqa: SIM118 (an op's class is no mapping)
        yield f"weights_layouts={logical(WEIGHTS_LAYOUTS, key.weights_layouts)!r},"
    if key.weight_formats:
        yield "weight_formats=ANY_FORMAT,"
    names = [name for name in key.feature_names if name not in _FOR_8_BITS]
    flags = (Feature[name.upper()] for name in names if name.upper() in Feature.__members__)
    shorthand = " | ".join(_spelt(reduce(or_, flags, Feature.NONE)))
    own = [repr(name) for name in names if name.upper() not in Feature.__members__]
    yield f"features=({', '.join([shorthand, *own])})," if own else f"features={shorthand},"


def _literal(value: object) -> str:
    """As `repr`, which does not spell a type or infinity as Python would."""
    if isinstance(value, float) and isinf(value):
        return f"float('{value}')"
    return re.sub(r"<(DType\.\w+): '\w+'>", r"\1", repr(value))


def _spelt(features: Feature) -> Iterator[str]:
    """In few names."""
    for name, group in sorted(Feature.__members__.items(), key=lambda each: -len(each[1])):
        if group and group in features:
            features &= ~group
            yield f"Feature.{name}"


def _python(plain: Kernel[Any], name: str, api: ModuleType) -> str:
    key = (
        fill(line, 100, initial_indent=" " * 8, subsequent_indent=" " * 12) for line in _key(plain)
    )
    dispatch = type(plain).dispatch
    declaration = _CLASS.format(
        title=name.title().replace("_", "") + "Kernel",
        name=name,
        op=plain.op.__name__,
        summary=inspect.getdoc(type(plain)),
        key="\n".join(key).replace("'", '"'),
        boundaries="\n".join(
            f'        "{case}": {sizes!r},' for case, sizes in plain.boundaries.items()
        ),
        # One that several ops share names none of them.
        dispatch=re.sub(
            r"op: \w+", f"op: {plain.op.__name__}", inspect.getsource(dispatch), count=1
        ),
    )
    needs = _Needs(api)
    needs.add(declaration, vars(api) | dispatch.__globals__)
    advice = f"Check it with `clverify sweep --plugin {name}.py`."
    heading = f'"""The kernel in {name}.cl.\n\n{advice}\n"""\n\n'
    return heading + "\n\n".join([needs.imports(), *needs.definitions.values(), declaration])


class _Needs:
    """What some source refers to: imports where they are public, else copies."""

    def __init__(self, api: ModuleType) -> None:
        self._api = api
        self.definitions: dict[str, str] = {}
        self._modules: set[str] = set()
        self._imported: dict[str, set[str]] = defaultdict(set)

    def add(self, source: str, scope: dict[str, Any]) -> None:
        nodes = list(ast.walk(ast.parse(source)))
        local = {node.arg for node in nodes if isinstance(node, ast.arg)}
        used = (n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
        for name in dict.fromkeys(used):
            if name in scope and name not in local and name not in self.definitions:
                self._provide(name, scope[name], scope)

    def _provide(self, name: str, value: Any, scope: dict[str, Any]) -> None:
        api = self._api
        if name in api.__all__ and value is getattr(api, name):
            self._imported[api.__name__].add(name)
        elif isinstance(value, ModuleType):
            self._modules.add(f"import {value.__name__} as {name}\n".replace(f"{name} as ", ""))
        elif not callable(value):
            self.definitions[name] = f"{name} = {_literal(value)}\n".replace("'", '"')
            self.add(self.definitions[name], {"DType": DType})
        elif not value.__module__.startswith("clverify."):
            self._imported[value.__module__].add(name)
        else:
            source = dedent(inspect.getsource(value))
            self.add(
                source, {n: v for n, v in vars(sys.modules[value.__module__]).items() if n != name}
            )
            self.definitions[name] = source

    def imports(self) -> str:
        api = self._api
        names = sorted(self._imported.pop(api.__name__), key=lambda n: (n.islower(), n.lower()))
        public = "".join(f"    {name},\n" for name in names)
        others = (
            f"from {m} import {', '.join(sorted(n))}\n" for m, n in sorted(self._imported.items())
        )
        first = "".join([*sorted(self._modules), *others])
        return f"{first}\nfrom {api.__name__} import (\n{public})\n".lstrip()
