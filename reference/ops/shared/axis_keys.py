"""Keys with a signed or a real number for each axis."""

from typing import Any

from ...errors import InputError, quoted
from ...keys import MAX_ELEMENTS, Default, PerAxis, Rank, Real, Syntax


def _form(count: int) -> str:
    return "one value" + (f", or {count} joined by x" if count > 1 else "")


class Integers(PerAxis):
    """A whole number for each axis, or one for them all, from `least` up."""

    def __init__(
        self, rank: Rank, default: Default, *, least: int = -MAX_ELEMENTS, is_size: bool = False
    ) -> None:
        super().__init__(rank, default, least=least, is_size=is_size)

    def _form(self, rank: int) -> str:
        return _form(rank)


class Reals(Syntax[tuple[float, ...]]):
    """So many f32 numbers, or one for them all, or `none`."""

    _ONE = Real("1", sample="1")

    def __init__(self, count: Rank) -> None:
        super().__init__("none")
        self._count = count

    def parse(self, name: str, text: str, op: Any) -> tuple[float, ...]:
        if text == "none":
            return ()
        count, parts = self._count(op), text.split("x")
        if len(parts) not in (1, count):
            raise InputError(f"{name}={quoted(text)} does not fit the input; write {_form(count)}")
        numbers = tuple(self._ONE.parse(name, part, op) for part in parts)
        if max(map(abs, numbers)) > MAX_ELEMENTS:
            raise InputError(f"{name}={quoted(text)} is too large; the limit is 2^40")
        return numbers * (count // len(numbers))

    def format(self, value: tuple[float, ...]) -> str:
        shown = value[:1] if len(set(value)) == 1 else value
        return "x".join(map(self._ONE.format, shown)) or "none"
