"""A plain tensor as loops over another tensor's axes see it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from ...reference.tensors.tensor import Tensor
from .placement import Placement


@dataclass(frozen=True)
class Strides:
    extents: Mapping[str, int]
    pitches: Mapping[str, int]
    offset: int
    fastest_first: str

    @classmethod
    def of(cls, tensor: Tensor) -> Self:
        at = Placement(tensor)
        return cls(at.extents, at.pitches, at.offset, at.fastest_first)

    def stretched(self) -> Self:
        """Broadcast: it stays in place along its axes of extent 1."""
        pitches = {axis: pitch * (self.extents[axis] > 1) for axis, pitch in self.pitches.items()}
        return replace(self, pitches=pitches)

    def renamed(self, old: str, new: str) -> Self:
        """With each axis in `old` called as in `new`."""
        names = str.maketrans(old, new)
        return replace(
            self,
            extents={axis.translate(names): n for axis, n in self.extents.items()},
            pitches={axis.translate(names): n for axis, n in self.pitches.items()},
            fastest_first=self.fastest_first.translate(names),
        )
