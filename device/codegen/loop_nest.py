"""Loops over the axes of several tensors at once, collapsed into one index."""

from collections.abc import Iterable, Mapping
from math import gcd, prod
from typing import NamedTuple, Self

from .placement import Placement
from .strides import Strides


class Axis(NamedTuple):
    """How far one step moves each target: a buffer's offset, or a coordinate."""

    extent: int
    pitches: Mapping[str, int]


class LoopNest:
    """Several axes counted by one flat index, the first fastest.

    Axes that follow each other in every target are merged, which saves the kernel divisions and
    lets vectors run across their border. With `size`, the nest stops inside its last block.
    """

    def __init__(self, axes: Iterable[Axis], size: int | None = None) -> None:
        self.axes: list[Axis] = []
        for extent, all_pitches in axes:
            if extent == 1:
                continue
            pitches = {target: pitch for target, pitch in all_pitches.items() if pitch}
            last = self.axes[-1] if self.axes else None
            if last and pitches == {t: pitch * last.extent for t, pitch in last.pitches.items()}:
                self.axes[-1] = Axis(last.extent * extent, last.pitches)
            else:
                self.axes.append(Axis(extent, pitches))
        self.size = size or prod(axis.extent for axis in self.axes)

    @classmethod
    def over(cls, axes: str, **tensors: Placement | Strides) -> Self:
        """Axes that the tensors have in common, in the first one's memory order."""
        first = next(iter(tensors.values()))
        return cls(
            Axis(first.extents[axis], {name: at.pitches[axis] for name, at in tensors.items()})
            for axis in first.fastest_first
            if axis in axes
        )

    @property
    def run(self) -> int:
        """How many consecutive indices are evenly spaced."""
        return self.axes[0].extent if self.axes else 1

    def step(self, target: str) -> int:
        """That spacing; 0 if the target does not move."""
        return self.axes[0].pitches.get(target, 0) if self.axes else 0

    def reach(self, target: str) -> int:
        """The target's offset at the last index."""
        return sum((axis.extent - 1) * axis.pitches.get(target, 0) for axis in self.axes)

    def expression(self, target: str) -> str:
        """OpenCL C for the target's offset at flat index `i`."""
        terms, inner = [], 1
        for axis in self.axes:
            if pitch := axis.pitches.get(target):
                index = "(uindex_t)(i)" + f" / {inner}" * (inner > 1)
                index += f" % {axis.extent}" * (axis is not self.axes[-1])
                terms.append(f"(index_t)({index})" + f" * {pitch}" * (pitch != 1))
            inner *= axis.extent
        return f"({' + '.join(terms) or 0})"

    def vector_width(
        self, target: str, offset: int, others: Iterable["LoopNest"], most: int
    ) -> int:
        """The widest aligned vector along this nest, wherever the other nests stand.

        `most` is a power of two.
        """
        if self.step(target) != 1:
            return 1
        outer_axes = self.axes[1:] + [axis for nest in others for axis in nest.axes]
        pitches = (axis.pitches.get(target, 0) for axis in outer_axes)
        return gcd(most, self.run, self.size, offset, *pitches)

    def operand_width(
        self, target: str, offset: int, others: Iterable["LoopNest"], most: int
    ) -> int:
        """The same, for a target that may stand still along a run, and so fills a vector."""
        if self.step(target):
            return self.vector_width(target, offset, others, most)
        return gcd(most, self.run, self.size)
