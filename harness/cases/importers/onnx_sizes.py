"""The sizes that a model leaves open: plain names, expressions in them, and a cache's lengths."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from math import ceil, floor
from pathlib import Path
from typing import Any

import onnx

from ....reference.errors import InputError, quoted
from ....reference.tensors.tensor import Shape
from .onnx_library import dimensions
from .onnx_values import Outline, Value

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: Fraction,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
# As SymPy prints them, for PyTorch's exporter and for ONNX Runtime's tools.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "floor": floor,
    "ceiling": ceil,
    "min": min,
    "max": max,
}
_LENGTH = r"(decoder_)?seq(uence)?(_len(gth)?)?"
_NEW, _PAST = re.compile(_LENGTH), re.compile(f"past_{_LENGTH}")
# Optimum calls the whole length "past + 1", however many tokens are new.
_TOTAL = re.compile(rf"total_{_LENGTH}|past_{_LENGTH} ?\+ ?1")


def _value(tree: ast.expr, sizes: Mapping[str, int]) -> Any:
    match tree:
        case ast.Constant(int(number)):
            return number
        case ast.Name(name):
            return sizes[name]
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, sizes)
        case ast.BinOp(left, sign, right):
            return _OPERATORS[type(sign)](_value(left, sizes), _value(right, sizes))
        case ast.Call(ast.Name(name), operands):
            return _FUNCTIONS[name.lower()](*(_value(each, sizes) for each in operands))
    raise ValueError


def size_of(written: int | str, sizes: Mapping[str, int]) -> int | None:
    """Of a number, a name or an expression."""
    if isinstance(written, int) or written in sizes:
        return sizes[written] if isinstance(written, str) else written
    if written.isidentifier() or len(written) > 200:
        return None
    try:
        size = floor(_value(ast.parse(written.strip(), mode="eval").body, sizes))
    except (ArithmeticError, KeyError, SyntaxError, TypeError, ValueError):
        return None
    return int(size) if 0 <= size < 2**62 else None


def _variables(written: str) -> list[str]:
    if not re.search(r"[-+*/%]", written):
        return []
    return [n for n in re.findall(r"[^\W\d]\w*", written) if n.lower() not in _FUNCTIONS]


class Declarations:
    """What a file says of the values inside it."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self._infos: dict[str, onnx.ValueInfoProto] = {}
        self._given, self._sizes = sizes, dict(sizes)
        self._ambiguous: set[str] = set()

    def add(self, graph: onnx.GraphProto) -> None:
        infos = (*graph.output, *graph.value_info)
        self._infos |= {each.name: each for each in infos if each.type.HasField("tensor_type")}

    def _written(self, value: Value) -> list[int | str] | None:
        return dimensions(self._infos[value.name]) if value.name in self._infos else None

    def element_type(self, value: Value) -> int:
        info = self._infos.get(value.name)
        return info.type.tensor_type.elem_type if info else 0

    def outline(self, value: Value) -> Outline | None:
        written = self._written(value)
        return None if written is None else tuple(size_of(each, self._sizes) for each in written)

    def learn(self, value: Value) -> None:
        """The sizes of the names in a known shape, unless a name turns out to have two."""
        for name, size in zip(self._written(value) or (), value.shape or (), strict=False):
            is_new = name and name not in self._given and name not in self._ambiguous
            if isinstance(name, str) and is_new and self._sizes.setdefault(name, size) != size:
                self._ambiguous.add(name)
                del self._sizes[name]


class Inputs:
    """The shapes of a model's inputs, as its file gives them."""

    def __init__(self, graph: onnx.GraphProto, path: Path) -> None:
        stored, self._path = {each.name for each in graph.initializer}, path
        self._written = {
            each.name: [size if size != "" else f"{each.name}:{n}" for n, size in enumerate(shape)]
            for each in graph.input
            if each.name not in stored and (shape := dimensions(each)) is not None
        }
        shapes = [shape for shape in self._written.values() if shape]
        names = dict.fromkeys(n for shape in shapes for n in shape if isinstance(n, str))
        # A cache's head size follows from the node that reads it. Until then it is 0.
        caches = (n for e in graph.node if e.op_type == "GroupQueryAttention" for n in e.input[3:5])
        head_sizes = {size for name in caches for size in self._written.get(name, [])[3:]}
        self._open = [name for name in names if name not in head_sizes]
        # All that `--dim` may give.
        self.names = list(dict.fromkeys(n for e in names for n in (e, *_variables(e))))
        self._least_rank = min(2, max(map(len, shapes), default=2))
        self._firsts = [shape[0] for shape in shapes if len(shape) >= self._least_rank]
        self.new, self.past, self.total = (
            next(filter(pattern.fullmatch, self.names), None) for pattern in (_NEW, _PAST, _TOTAL)
        )

    def _batch_names(self, dims: Mapping[str, int]) -> list[str]:
        return [n for n in self._firsts if isinstance(n, str) and size_of(n, dims) is None]

    def fixed_batch(self, dims: Mapping[str, int]) -> int | None:
        fixed = [size for size in self._firsts if isinstance(size, int) and size]
        return fixed[0] if fixed and not self._batch_names(dims) else None

    def sizes(self, batch: int | None, dims: Mapping[str, int]) -> dict[str, int]:
        """Those given, and all that follow from them. Raises InputError if any is still open."""
        derived = {n for n in self._open if _variables(n) and {*_variables(n)} <= {*self._open}}
        batch_names = [name for name in self._batch_names(dims) if name not in derived]
        sizes = {**dict.fromkeys(batch_names if batch else (), batch or 0), **dims}
        if self.new and self.past and self.total:
            sizes = self._lengths(self.new, self.past, self.total, sizes) | sizes
            derived.add(self.total)
        if missing := [name for name in self._open if size_of(name, sizes) is None]:
            missing = ([name for name in missing if name not in derived] or missing)[:8]
            options = dict.fromkeys(
                "--batch N" if name in batch_names else f"--dim {quoted(f'{name}=N')}"
                for name in missing
            )
            named, advice = ", ".join(map(quoted, missing)), " ".join(options)
            if self.new and self.past in missing:
                advice += ", or --dim prompt=N --dim context=N"
            raise InputError(f"{self._path} leaves {named} open; add {advice}")
        return sizes

    def _lengths(self, new: str, past: str, total: str, sizes: dict[str, int]) -> dict[str, int]:
        """Any two give the third. All three may be given, as for a cache of a fixed size."""
        match sizes.get(new), sizes.get(past), sizes.get(total):
            case int(tokens), int(before), None:
                return {total: before + tokens}
            case int(tokens), None, int(whole) if whole >= tokens:
                return {past: whole - tokens}
            case None, int(before), int(whole) if whole > before:
                return {new: whole - before}
            case int(tokens), _, int(whole) if whole < tokens:
                raise InputError(f"--dim {total}={whole} is less than {new}, which it includes")
        return {}

    def shapes(self, sizes: Mapping[str, int], batches: Mapping[int, int]) -> dict[str, Shape]:
        """`batches` maps a fixed batch to the one that replaces it."""
        shapes = {}
        for name, written in self._written.items():
            shape = [size_of(size, sizes) or 0 for size in written]
            if len(shape) >= self._least_rank and isinstance(written[0], int):
                shape[0] = batches.get(shape[0], shape[0])
            shapes[name] = tuple(shape)
        return shapes
