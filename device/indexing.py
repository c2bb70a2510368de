"""Where a tensor's elements lie in its buffer: pitches, and walks over several tensors at once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import gcd, prod
from typing import NamedTuple, Self

from ..reference.tensor import Tensor

ALL_AXES = "bfzyx"

# Every axis of each plain layout, fastest first. Weights have their o and i as b and f.
_FASTEST_FIRST = {
    **dict.fromkeys(("f", "bf", "bfyx", "bfzyx", "oi", "oiyx", "oizyx"), "xyzfb"),
    **dict.fromkeys(("fb", "fyxb", "io", "iyxo"), "bxyzf"),
    **dict.fromkeys(("byxf", "oyxi"), "fxyzb"),
    **dict.fromkeys(("yxfb", "yxio"), "bfxyz"),
}


@dataclass(frozen=True)
class Placement:
    """A tensor on all five axes; one that it lacks has extent 1."""

    extents: Mapping[str, int]
    pitches: Mapping[str, int]
    offset: int
    fastest_first: str

    @classmethod
    def of(cls, tensor: Tensor) -> Self:
        extents, pitches = {}, {}
        offset, pitch = 0, 1
        order = _FASTEST_FIRST[tensor.layout]
        for axis in order:
            lower, extent, upper = 0, 1, 0
            if (index := tensor.axes.find(axis)) >= 0:
                lower, upper = tensor.padding.lower[index], tensor.padding.upper[index]
                extent = tensor.shape[index]
            extents[axis], pitches[axis] = extent, pitch
            offset += lower * pitch
            pitch *= lower + extent + upper
        return cls(extents, pitches, offset, order)

    def in_memory_order(self, axes: str) -> list[str]:
        return [axis for axis in self.fastest_first if axis in axes]


class Axis(NamedTuple):
    """How far one step moves each target: a buffer's offset, or a coordinate."""

    extent: int
    pitches: Mapping[str, int]


class Walk:
    """Several axes counted by one flat index, the first fastest.

    Axes that follow each other in every target are merged, which saves the kernel divisions and
    lets vectors run across their border.
    """

    def __init__(self, axes: Iterable[Axis]) -> None:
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

    @classmethod
    def over(cls, axes: str, **tensors: Placement) -> Self:
        """Axes that the tensors have in common, in the first one's memory order."""
        first = next(iter(tensors.values()))
        return cls(
            Axis(first.extents[axis], {name: at.pitches[axis] for name, at in tensors.items()})
            for axis in first.in_memory_order(axes)
        )

    @property
    def size(self) -> int:
        return prod(axis.extent for axis in self.axes)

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

    def vector_width(self, target: str, offset: int, others: Iterable["Walk"], most: int) -> int:
        """The widest aligned vector along this walk, wherever the other walks stand.

        `most` is a power of two.
        """
        if self.step(target) != 1:
            return 1
        outer_axes = self.axes[1:] + [axis for walk in others for axis in walk.axes]
        return gcd(most, self.run, offset, *(axis.pitches.get(target, 0) for axis in outer_axes))
