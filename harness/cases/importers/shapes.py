"""Fits tensors of any rank to the two to five axes of a case, without moving an element."""

from collections.abc import Collection, Sequence
from itertools import compress, groupby
from math import prod

from ....reference.errors import InputError
from ....reference.tensors.tensor import AXES, Shape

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
    if len(merged) > MOST_AXES:
        raise InputError(f"it broadcasts along more than {MOST_AXES} stretches of axes")
    return list(zip(*[(1,) * len(shapes)] * (2 - len(merged)), *merged, strict=True))


def permute_keys(shape: Shape, order: Sequence[int]) -> tuple[Shape, str]:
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


def stretches(axes: range, changed: Collection[int]) -> list[list[int]]:
    """Each changed axis alone, and those between them together."""
    return [
        list(run) for _, run in groupby(axes, key=lambda axis: axis + 1 if axis in changed else 0)
    ]


def reduction_keys(shape: Shape, axes: Collection[int]) -> tuple[Shape, str]:
    """The `input` and `axes` of a reduce. If there are too many axes, neighbours merge."""
    parts = [(extent, axis in axes) for axis, extent in enumerate(shape)]
    if len(parts) + (not axes) > MOST_AXES:
        runs = groupby((part for part in parts if part[0] > 1), key=lambda part: part[1])
        parts = [(prod(extent for extent, _ in run), is_reduced) for is_reduced, run in runs]
    if not any(is_reduced for _, is_reduced in parts):
        parts.append((1, True))
    if len(parts) > MOST_AXES:
        raise InputError(f"its axes lie in more than {MOST_AXES} stretches")
    extents, marks = zip(*[(1, False)] * (2 - len(parts)), *parts, strict=True)
    return extents, "".join(compress(AXES[len(extents)], marks))


def softmax_keys(shape: Shape, axes: range) -> tuple[Shape, str]:
    """The `input` and `axis` of a softmax whose sets lie along these axes."""
    outer, classes, inner = around(shape, axes)
    rank, axis = len(shape), "f"
    if 2 <= rank <= MOST_AXES and axes.start and len(axes) == 1:
        axis = AXES[rank][axes.start]
    elif rank <= MOST_AXES and axes == range(1, rank):
        axis = "fyx"
    else:
        shape = (outer, classes, inner) if inner > 1 else (outer, classes)
    return shape, axis
