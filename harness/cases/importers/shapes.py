"""Fits tensors of any rank to the two to five axes of a case, without moving an element."""

from collections.abc import Sequence
from itertools import groupby
from math import prod

from ....reference.errors import InputError
from ....reference.op import Op
from ....reference.tensors.tensor import AXES, Shape
from .network import case_of

MOST_AXES = 5


def fitted(shape: Shape) -> Shape:
    """For an op that takes each element alone."""
    if len(shape) > MOST_AXES:
        return (*shape[: MOST_AXES - 1], prod(shape[MOST_AXES - 1 :]))
    return (1,) * (2 - len(shape)) + shape


def around(shape: Shape, axes: range) -> Shape:
    """As three axes: all before these, these, and all after."""
    return prod(shape[: axes.start]), prod(shape[axes.start : axes.stop]), prod(shape[axes.stop :])


def rank_aligned(shapes: Sequence[Shape], kept: int = 0) -> list[Shape]:
    """At one rank, as they broadcast. If it is too high, all but the last `kept` axes merge."""
    rank = max(2, *map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    if rank <= MOST_AXES:
        return padded
    columns = list(zip(*padded, strict=True))
    moving = (column for column in columns[: rank - kept] if max(column) > 1)
    runs = groupby(moving, key=lambda column: [extent > 1 for extent in column])
    merged = [tuple(map(prod, zip(*run, strict=True))) for _, run in runs] + columns[rank - kept :]
    return list(zip(*[(1,) * len(shapes)] * (2 - len(merged)), *merged, strict=True))


def transposed(shape: Shape, order: Sequence[int]) -> tuple[Shape, str]:
    """The `input` and `order` of a permute. If there are too many axes, neighbours merge."""
    runs = [[axis] for axis in order]
    if len(shape) > MOST_AXES:
        moving = [axis for axis in range(len(shape)) if shape[axis] > 1]
        positions = enumerate(axis for axis in order if axis in moving)
        steps = groupby(positions, key=lambda each: moving.index(each[1]) - each[0])
        runs = [[axis for _, axis in run] for _, run in steps]
    extents = tuple(prod(shape[axis] for axis in run) for run in sorted(runs))
    if len(extents) > MOST_AXES:
        raise InputError(f"it moves more than {MOST_AXES} axes apart")
    if len(extents) < 2:
        return (1,) * (2 - len(extents)) + extents, "bf"
    return extents, "".join(AXES[len(extents)][sorted(runs).index(run)] for run in runs)


def softmax_case(shape: Shape, axes: range, **keys: object) -> Op:
    """Each set lies along these axes."""
    outer, classes, inner = around(shape, axes)
    rank, axis = len(shape), "f"
    if 2 <= rank <= MOST_AXES and axes.start and len(axes) == 1:
        axis = AXES[rank][axes.start]
    elif rank <= MOST_AXES and axes == range(1, rank):
        axis = "fyx"
    else:
        shape = (outer, classes, inner) if inner > 1 else (outer, classes)
    return case_of("softmax", input=shape, axis=axis, **keys)
