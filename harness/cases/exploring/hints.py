"""The numbers in an implementation's code, which are often its block sizes and limits."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import isclass, isfunction, unwrap
from types import CodeType
from typing import Any, Self

_LARGEST = 1 << 21
_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/|^#line .*", re.MULTILINE)
_SHIFT = re.compile(r"\b1[uUlL]* *<< *([0-9]{1,2})\b")
_INTEGER = re.compile(r"(?<![\w.])(0[xX][0-9a-fA-F]{1,8}|[1-9][0-9]{0,8})[uUlL]*(?![\w.])")
_VECTOR = re.compile(
    r"\b(?:u?char|u?short|u?int|u?long|half|float|v(?:load|store)(?:_half)?)([0-9]+)\b"
)


@dataclass(frozen=True)
class Hints:
    integers: tuple[int, ...] = ()
    reals: tuple[float, ...] = ()

    @classmethod
    def among(cls, values: Iterable[object]) -> Self:
        found = list(values)
        integers = {n for n in found if isinstance(n, int) and 1 < n <= _LARGEST}
        reals = {x for x in found if isinstance(x, float) and 1e-12 <= abs(x) <= 16}
        return cls(tuple(sorted(integers)), tuple(sorted(reals)))

    def __or__(self, other: Self) -> Self:
        return self.among([*self.integers, *self.reals, *other.integers, *other.reals])


def vector_widths(source: str) -> set[int]:
    return set(map(int, _VECTOR.findall(_COMMENT.sub("", source))))


def of_opencl(source: str) -> Hints:
    code = _COMMENT.sub("", source)
    numbers = [int(text, 0) for text in _INTEGER.findall(code)]
    shifts = (1 << int(bits) for bits in _SHIFT.findall(code))
    return Hints.among([*numbers, *shifts, *vector_widths(code)])


def of_python(*things: object) -> Hints:
    """Of functions or classes, and of what they use from their own modules."""
    seen: dict[int, object] = {}
    return Hints.among(v for each in things for v in _values(each, _home(each), seen))


def _home(thing: object) -> str | None:
    return getattr(thing.func if isinstance(thing, partial) else thing, "__module__", None)


def _values(thing: Any, module: str | None, seen: dict[int, object]) -> Iterator[object]:
    if id(thing) not in seen:
        seen[id(thing)] = thing
        yield thing
        for part in _parts(thing, module):
            yield from _values(part, module, seen)


def _parts(thing: Any, module: str | None) -> Iterable[object]:
    if isinstance(thing, tuple | list | set | frozenset | Mapping):
        # A longer one is data.
        members = [*thing, *thing.values()] if isinstance(thing, Mapping) else thing
        return members if len(members) <= 64 else ()
    if isinstance(thing, CodeType):
        return thing.co_consts
    if isinstance(thing, partial):
        return thing.func, thing.args, thing.keywords
    if isinstance(thing, property):
        return (thing.fget,)
    if not callable(thing) or _home(thing) != module:
        return ()
    if isclass(thing):
        own = (value for name, value in vars(thing).items() if not name.startswith("__"))
        return (*thing.__bases__, *own)
    if not isfunction(function := unwrap(getattr(thing, "__func__", thing))):
        return (type(thing),)
    used = (function.__globals__.get(name) for name in _names(function.__code__))
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    return (function.__code__, function.__defaults__, function.__kwdefaults__, *used, *cells)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
