"""Moves arrays between logical order and memory order on the host.

This uses transposes and slices, never offsets: the device side computes those on its own, so a
mistake in either shows as a wrong result.
"""

import numpy as np

from .tensor import Array, Tensor


def _memory_order(tensor: Tensor) -> list[int]:
    """The logical axis at each place in memory, slowest first."""
    letters = tensor.layout.replace("o", "b").replace("i", "f")
    # An axis that the name leaves out is flattened into f, as in 4-D weights stored as `oi`.
    places = [letters.index(axis if axis in letters else "f") for axis in tensor.axes]
    return sorted(range(len(places)), key=places.__getitem__)


def _padded_view(stored: Array, tensor: Tensor) -> Array:
    order = _memory_order(tensor)
    in_memory = stored.reshape([tensor.padded_shape[axis] for axis in order])
    return in_memory.transpose(np.argsort(order))


def unpack(stored: Array, tensor: Tensor) -> Array:
    """A view of a flat buffer in logical order, without its padding."""
    starts = zip(tensor.padding.lower, tensor.shape, strict=True)
    return _padded_view(stored, tensor)[tuple(slice(low, low + size) for low, size in starts)]


def pack(values: Array, tensor: Tensor, padding_byte: int) -> Array:
    """The flat buffer that holds `values`. It shares their memory where nothing has to move."""
    if not tensor.padding:
        return values.transpose(_memory_order(tensor)).ravel()
    stored = np.full(tensor.stored_bytes, padding_byte, np.uint8).view(tensor.dtype.numpy)
    unpack(stored, tensor)[...] = values
    return stored


def padding_slabs(stored: Array, tensor: Tensor) -> list[Array]:
    """Views that together hold each padding element of a flat buffer once."""
    slabs = []
    inner = _padded_view(stored, tensor)
    for axis, (low, size) in enumerate(zip(tensor.padding.lower, tensor.shape, strict=True)):
        before, inner, after = np.split(inner, [low, low + size], axis)
        slabs += [before, after]
    return slabs
