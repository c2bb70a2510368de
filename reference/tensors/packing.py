"""Moves arrays between logical order and memory order on the host.

This uses reshapes, transposes and slices, never offsets: the device side computes those on its own,
so a mistake in either shows as a wrong result.
"""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from .tensor import Array, Shape, Tensor


class _Tiling(NamedTuple):
    """How a blocked layout cuts a tensor up."""

    # Runs of logical axes, each flattened, with the sizes of the blocks it is cut into.
    cuts: dict[str, Shape]
    # The pieces from slowest to fastest. A run gives one for its blocks, then one for each size.
    order: Shape


_TILINGS = {
    "bf8_xy16": _Tiling({"b": (), "f": (8,), "yx": (16,)}, (0, 1, 3, 2, 4)),
    "byxf_af32": _Tiling({"b": (), "f": (32,), "yx": ()}, (0, 3, 1, 2)),
    "fs_bs_yx_bsv4_fsv32": _Tiling({"b": (4,), "f": (32,), "yx": ()}, (2, 0, 4, 1, 3)),
    "b_fs_yx_fsv4": _Tiling({"b": (), "f": (4,), "yx": ()}, (0, 1, 3, 2)),
    "fs_b_yx_fsv4": _Tiling({"b": (), "f": (4,), "yx": ()}, (1, 0, 3, 2)),
    "bfyx_f16": _Tiling({"b": (), "f": (16,), "yx": ()}, (0, 1, 3, 2)),
    "fs_b_yx_fsv32": _Tiling({"b": (), "f": (32,), "yx": ()}, (1, 0, 3, 2)),
    "bs_f_bsv8_af8": _Tiling({"b": (8,), "fzyx": (8,)}, (0, 2, 3, 1)),
    "bs_f_bsv16_af8": _Tiling({"b": (16,), "fzyx": (8,)}, (0, 2, 3, 1)),
    "os_iyx_osv16": _Tiling({"b": (16,), "fyx": ()}, (0, 2, 1)),
    "os_is_yx_isa8_osv8_isv4": _Tiling({"b": (8,), "f": (8, 4), "yx": ()}, (0, 2, 5, 3, 1, 4)),
    "os_is_yx_osv16_isv4": _Tiling({"b": (16,), "f": (4,), "yx": ()}, (0, 2, 4, 1, 3)),
    "os_i_osv16": _Tiling({"b": (16,), "fzyx": ()}, (0, 2, 1)),
    "os_i_osv8__ai8": _Tiling({"b": (8,), "fzyx": (8,)}, (0, 2, 3, 1)),
    "os_i_osv16__ai8": _Tiling({"b": (16,), "fzyx": (8,)}, (0, 2, 3, 1)),
}


class _Blocks:
    """A blocked tensor as its runs of axes, each filled out to whole blocks."""

    def __init__(self, tensor: Tensor) -> None:
        cuts, self._order = _TILINGS[tensor.layout]
        self.used = tuple(map(tensor.padded_extent, cuts))
        runs = [
            (-(-used // prod(sizes)), *sizes)
            for used, sizes in zip(self.used, cuts.values(), strict=True)
        ]
        self.whole = tuple(map(prod, runs))
        self._pieces = [piece for run in runs for piece in run]

    def to_memory(self, padded: Array) -> Array:
        whole = np.zeros(self.whole, padded.dtype)
        whole[*map(slice, self.used)] = padded.reshape(self.used)
        return whole.reshape(self._pieces).transpose(self._order).ravel()

    def from_memory(self, stored: Array) -> Array:
        in_memory = stored.reshape([self._pieces[piece] for piece in self._order])
        return in_memory.transpose(np.argsort(self._order)).reshape(self.whole)


def _memory_order(tensor: Tensor) -> list[int]:
    """The logical axis at each place in a plain layout, slowest first."""
    letters = tensor.layout.replace("o", "b").replace("i", "f")
    # An axis that the name leaves out is flattened into f, as in 4-D weights stored as `oi`.
    positions = [letters.index(axis if axis in letters else "f") for axis in tensor.axes]
    return sorted(range(len(positions)), key=positions.__getitem__)


def stored_shape(tensor: Tensor) -> Shape:
    """Its padded extents in memory order, the slowest first. A blocked tensor is flat."""
    if tensor.is_blocked:
        return (tensor.stored_size,)
    return tuple(tensor.padded_shape[axis] for axis in _memory_order(tensor))


def _padded(stored: Array, tensor: Tensor) -> Array:
    if tensor.is_blocked:
        blocks = _Blocks(tensor)
        return blocks.from_memory(stored)[*map(slice, blocks.used)].reshape(tensor.padded_shape)
    return stored.reshape(stored_shape(tensor)).transpose(np.argsort(_memory_order(tensor)))


def _inside(tensor: Tensor) -> tuple[slice, ...]:
    starts = zip(tensor.padding.lower, tensor.shape, strict=True)
    return tuple(slice(low, low + size) for low, size in starts)


def unpack(stored: Array, tensor: Tensor) -> Array:
    """A flat buffer in logical order, without its padding. For a plain layout it is a view."""
    return _padded(stored, tensor)[_inside(tensor)]


def is_packed_in_place(tensor: Tensor) -> bool:
    """Whether `pack` has nothing to move."""
    if tensor.is_blocked or tensor.padding:
        return False
    return _memory_order(tensor) == list(range(len(tensor.shape)))


def filled(count: int, dtype: np.dtype[Any], byte: int) -> Array:
    return np.full(count * dtype.itemsize, byte, np.uint8).view(dtype)


def pack(values: Array, tensor: Tensor, padding_byte: int) -> Array:
    """The flat buffer that holds `values`. It shares their memory where nothing has to move.

    Padding holds `padding_byte`, and a blocked layout's alignment slots hold zero.
    """
    if tensor.is_blocked:
        padded = values
        if tensor.padding:
            padded = filled(prod(tensor.padded_shape), values.dtype, padding_byte)
            padded = padded.reshape(tensor.padded_shape)
            padded[_inside(tensor)] = values
        return _Blocks(tensor).to_memory(padded)
    if not tensor.padding:
        return values.transpose(_memory_order(tensor)).ravel()
    stored = filled(tensor.stored_size, values.dtype, padding_byte)
    unpack(stored, tensor)[...] = values
    return stored


def _around(array: Array, starts: Shape, sizes: Shape) -> list[Array]:
    slabs = []
    for axis, (start, size) in enumerate(zip(starts, sizes, strict=True)):
        before, array, after = np.split(array, [start, start + size], axis)
        slabs += [before, after]
    return slabs


def padding_slabs(stored: Array, tensor: Tensor) -> list[Array]:
    """Arrays that together hold each padding element of a flat buffer once."""
    if not tensor.padding:
        return []
    return _around(_padded(stored, tensor), tensor.padding.lower, tensor.shape)


def alignment_slabs(stored: Array, tensor: Tensor) -> list[Array]:
    """The same for the slots that only fill out a blocked layout's last blocks."""
    if not tensor.alignment_slots:
        return []
    blocks = _Blocks(tensor)
    return _around(blocks.from_memory(stored), (0,) * len(blocks.used), blocks.used)
