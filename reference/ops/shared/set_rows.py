"""The sets of a reduction as the rows of matrices, in the values' own type."""

from collections.abc import Iterator
from math import prod
from typing import Self

import numpy as np

from ...tensors.blocks import BLOCK_ELEMENTS, Region, blocks, extents
from ...tensors.tensor import Array, Shape

# However long the sets are, so that sets which interleave in memory are read together.
_LEAST_ROWS = 64


def reduced_shape(shape: Shape, axes: Shape) -> Shape:
    return tuple(1 if axis in axes else extent for axis, extent in enumerate(shape))


class SetRows:
    """The sets that give one region of the output. Their members are in logical order."""

    def __init__(self, values: Array, axes: Shape, region: Region) -> None:
        self.region, self.count = region, prod(extents(region))
        whole = (slice(None) if axis in axes else span for axis, span in enumerate(region))
        self._values = np.moveaxis(values[*whole], axes, range(-len(axes), 0))
        self._outer, self._inner = (
            self._values.shape[: -len(axes)],
            self._values.shape[-len(axes) :],
        )

    @classmethod
    def covering(cls, values: Array, axes: Shape) -> Iterator[Self]:
        rows = max(_LEAST_ROWS, BLOCK_ELEMENTS // prod(values.shape[axis] for axis in axes))
        for region in blocks(reduced_shape(values.shape, axes), rows):
            yield cls(values, axes, region)

    def parts(self) -> Iterator[Array]:
        """Consecutive columns, a block at a time."""
        for members in blocks(self._inner, max(1, BLOCK_ELEMENTS // self.count)):
            every_set = (slice(None),) * len(self._outer)
            yield self._values[every_set + members].reshape(self.count, -1)

    def put(self, members: Array | int, values: Array | float) -> None:
        """Write one member of each set. Either argument may be the same for all."""
        columns, written = (np.resize(each, self._outer) for each in (members, values))
        self._values[*np.indices(self._outer), *np.unravel_index(columns, self._inner)] = written
