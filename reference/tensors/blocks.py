"""Cuts tensors into blocks, so that float64 work never holds a whole one."""

from collections.abc import Callable, Collection, Iterator
from itertools import product
from math import isqrt, prod
from typing import TypeAlias

import numpy as np

from .tensor import Array, Shape

Region: TypeAlias = tuple[slice, ...]

# Small enough for the twenty or so passes over a block to stay in cache.
BLOCK_ELEMENTS = 1 << 16
# Operands of a matrix product come in larger blocks, which BLAS needs to reach its speed.
OPERAND_ELEMENTS = 1 << 21


def blocks(shape: Shape, limit: int = 0, whole: Collection[int] = ()) -> Iterator[Region]:
    """Regions that cover `shape` in order, each within `limit` unless `whole` axes hold more."""
    room = (limit or BLOCK_ELEMENTS) // prod(shape[axis] for axis in whole)
    steps = list(shape)
    for axis in reversed(range(len(shape))):
        if axis not in whole:
            steps[axis] = max(1, min(shape[axis], room))
            room //= shape[axis]
    for starts in product(*(range(0, n, step) for n, step in zip(shape, steps, strict=True))):
        spans = zip(starts, steps, shape, strict=True)
        yield tuple(slice(start, min(start + step, n)) for start, step, n in spans)


def extents(region: Region) -> Shape:
    return tuple(span.stop - span.start for span in region)


def product_blocks(
    outputs: Shape, positions: Shape, terms: int
) -> Iterator[tuple[Region, Iterator[Region]]]:
    """Blocks of a product's weights, each with the blocks of positions to multiply it by.

    `outputs` is (*groups, outputs in each); each group has its own data.
    """
    sums = max(1, OPERAND_ELEMENTS // terms)
    for block in blocks(outputs, min(sums, isqrt(4 * BLOCK_ELEMENTS))):
        groups, rows = prod(extents(block[:-1])), extents(block)[-1]
        limit = min(sums // groups, 2 * BLOCK_ELEMENTS // (groups * rows))
        yield block, blocks(positions, max(1, limit))


class Sets:
    """Whole sets of a tensor, a set being the elements that differ only along `axes`.

    It holds as many as fit in a block, or one larger set, which is then read block by block.
    """

    def __init__(self, values: Array, region: Region, axes: Shape) -> None:
        self.region = region
        self._values = values[region]
        self._axes = axes

    @classmethod
    def covering(cls, values: Array, axes: Shape) -> Iterator["Sets"]:
        return (cls(values, region, axes) for region in blocks(values.shape, whole=axes))

    def parts(self) -> Iterator[tuple[Region, Array]]:
        """Each block in float64, with its place in the whole tensor."""
        for part in blocks(self._values.shape):
            spans = zip(self.region, part, strict=True)
            place = tuple(slice(outer.start + s.start, outer.start + s.stop) for outer, s in spans)
            yield place, self._values[part].astype(np.float64)

    def reduce(self, term: Callable[[Array], Array], operation: np.ufunc = np.add) -> Array:
        """Combine `term` of every element of each set. The result broadcasts against a part."""
        return self._combined((term(x) for _, x in self.parts()), operation)

    def reduce_with(
        self, other: Array, term: Callable[[Array, Array], Array], operation: np.ufunc = np.add
    ) -> Array:
        """The same, with `term` also given the elements of another whole tensor."""
        terms = (term(x, other[place].astype(np.float64)) for place, x in self.parts())
        return self._combined(terms, operation)

    def _combined(self, terms: Iterator[Array], operation: np.ufunc) -> Array:
        totals = [operation.reduce(part, self._axes, keepdims=True) for part in terms]
        return np.asarray(operation.reduce(totals))
