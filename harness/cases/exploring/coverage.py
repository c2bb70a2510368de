"""What the cases so far have met: single values, and pairs of them."""

from collections.abc import Hashable
from itertools import combinations

from .space import Sample

# A choice with more options is paired only as the plain one or another.
_MOST_PAIRED_OPTIONS = 16
_MAGNITUDES = (1, 16, 256, 4096)
_WEIGHT_OF_A_VALUE = 20


def _remainder(size: int) -> int:
    """The widest of these vectors or tiles that it fills exactly."""
    return next(block for block in (32, 4, 2, 1) if size % block == 0)


def traits(sample: Sample) -> list[Hashable]:
    found: list[Hashable] = []
    for name, options in sample.choices.items():
        value = sample.point[name]
        if len(options) > 1:
            is_paired = len(options) <= _MOST_PAIRED_OPTIONS
            found.append((name, value if is_paired else value == options[0]))
    for name, size in sample.sizes.items():
        found.append((name, "past", sum(size > most for most in _MAGNITUDES)))
        found.append((name, "fills", _remainder(size)))
    return found


class Coverage:
    def __init__(self) -> None:
        self._pairs: set[Hashable] = set()
        self._values: set[Hashable] = set()
        # Exact sizes that are worth as much as a choice's value.
        self.wanted_sizes: set[tuple[str, int]] = set()

    def has(self, name: str, value: Hashable) -> bool:
        return (name, value) in self._values

    def gain(self, sample: Sample) -> int:
        chosen = ((name, sample.point[name]) for name in sample.choices)
        values = {*chosen, *self.wanted_sizes.intersection(sample.sizes.items())} - self._values
        pairs = sum(pair not in self._pairs for pair in combinations(traits(sample), 2))
        return _WEIGHT_OF_A_VALUE * len(values) + pairs

    def add(self, sample: Sample) -> None:
        self._values.update((name, sample.point[name]) for name in sample.choices)
        self._values.update(sample.sizes.items())
        self._pairs.update(combinations(traits(sample), 2))
