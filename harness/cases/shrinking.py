"""Finds the smallest case that fails in the same way."""

from collections.abc import Callable, Iterable
from time import monotonic

from ...reference.op import Op
from ..common.errors import OutOfTimeError
from .resizing import (
    Size,
    elements,
    least_of,
    pointwise,
    resized,
    sizes_of,
    with_fewer_inputs,
    without,
)

# A fault in a tail stays while a size keeps its remainder.
_BLOCKS = (8, 32)


class Shrinker:
    """`fails` gives None for a case that the kernel does not take. `takes` tells so sooner."""

    def __init__(
        self,
        op: Op,
        fails: Callable[[Op], bool | None],
        deadline: float,
        takes: Callable[[Op], object] = lambda _: True,
    ) -> None:
        self._takes = takes
        self.smallest = op
        self.cut_short = False
        self._fails = fails
        self._deadline = deadline
        self._verdicts: dict[Op, bool | None] = {op: True}

    @property
    def tried(self) -> int:
        return sum(verdict is not None for verdict in self._verdicts.values()) - 1

    def shrink(self) -> Op:
        try:
            before = None
            while before != self.smallest:
                before = self.smallest
                # The cheap, large steps come first, since they make every later try quicker.
                while self._adopt(with_fewer_inputs(self.smallest)):
                    pass
                for size in self._sizes():
                    self._resize(size, least_of(self.smallest, size))
                self._simplify()
                for size in self._sizes():
                    self._search(size)
        except OutOfTimeError:
            self.cut_short = True
        return self.smallest

    def _sizes(self) -> list[Size]:
        sizes = sizes_of(self.smallest)
        return sorted(sizes, key=lambda size: -sizes[size])

    def _adopt(self, cases: Iterable[Op]) -> bool:
        for case in cases:
            if case not in self._verdicts:
                if monotonic() > self._deadline:
                    raise OutOfTimeError
                self._verdicts[case] = self._fails(case)
                if self._verdicts[case]:
                    self.smallest = case
                    return True
        return False

    def _resize(self, size: Size, value: int) -> bool:
        op = self.smallest
        if not least_of(op, size) <= value < sizes_of(op)[size]:
            return False
        return self._adopt(case for case in resized(op, size, value) if self._is_no_larger(case))

    def _is_no_larger(self, case: Op) -> bool:
        """A smaller stride or window can make a larger output."""
        return elements(case) <= elements(self.smallest)

    def _simplify(self) -> None:
        self._adopt(filter(self._is_no_larger, pointwise(self.smallest)))
        for key in self.smallest.to_text():
            self._adopt(filter(self._is_no_larger, without(self.smallest, key)))

    def _search(self, size: Size) -> None:
        start, passing = sizes_of(self.smallest)[size], least_of(self.smallest, size)
        tails = (start % block + whole for block in _BLOCKS for whole in (0, block))
        for value in sorted({passing, *tails}):
            if value >= start or self._resize(size, value):
                break
            passing = max(passing, value)
        while (now := sizes_of(self.smallest)[size]) - passing > 1:
            middle = (passing + now) // 2
            if not self._resize(size, self._taken_near(size, middle, passing)):
                passing = middle

    def _taken_near(self, size: Size, value: int, above: int) -> int:
        """The value, or for a kernel that takes only whole blocks, a whole number of them."""
        for rounded in (value >> bits << bits for bits in range(value.bit_length())):
            if rounded > above and any(map(self._takes, resized(self.smallest, size, rounded))):
                return rounded
        return value
