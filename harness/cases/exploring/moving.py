"""Changes one size of an accepted case, to the nearest value that is accepted too."""

from collections.abc import Hashable, Iterator

from ....device.codegen.sizes import round_up
from .space import Sample, Space

_BLOCKS = (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)


class Mover:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._blocks = sorted({*_BLOCKS, *space.hints.integers})
        # By size, the block that last led to an accepted value.
        self._likely: dict[str, int] = {}
        self._least: dict[Hashable, Sample] = {}

    def at_least(
        self, sample: Sample, name: str, value: int, *, quick: bool = False
    ) -> Sample | None:
        """`name` is one of its free sizes. A quick try leaves out the less likely values."""
        likely = [1, self._likely.get(name, 1)]
        blocks = likely if quick else [1, *self._blocks, 1 << (value - 1).bit_length()]
        rounded: dict[int, int] = {}
        for block in blocks:
            rounded.setdefault(round_up(value, block), block)
        for size in sorted(rounded):
            if moved := self._exactly(sample, name, size):
                self._likely[name] = max(rounded[size], 1 if size > value else likely[1])
                return moved
        return None

    def _exactly(self, sample: Sample, name: str, value: int) -> Sample | None:
        for tied in _ties(sample, name):
            if moved := self._space.accepted({**sample.point, **dict.fromkeys(tied, value)}):
                return moved
        return None

    def least(self, sample: Sample) -> Sample:
        """With each size as small as it may be."""
        if (case := tuple(sample.point.items())) not in self._least:
            for name in [*sample.free_sizes] * 2:
                now = sample.free_sizes.get(name, 1)
                smaller = (n for n in (1, *self._blocks, *(b + 1 for b in self._blocks)) if n < now)
                found = (self._exactly(sample, name, n) for n in sorted(smaller))
                sample = next(filter(None, found), sample)
            self._least[case] = sample
        return self._least[case]


def _ties(sample: Sample, name: str) -> Iterator[list[str]]:
    """The size alone; then with equal ones, which a kernel for squares needs to follow it."""
    sizes = sample.free_sizes
    equal = [other for other, size in sizes.items() if size == sizes[name] and other != name]
    yield [name]
    yield from ([name, other] for other in equal)
    if len(equal) > 1:
        yield [name, *equal]
