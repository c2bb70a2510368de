"""How a kernel holds a tensor, where that is not as the case lays it out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import index
from typing import Any, TypeAlias

import numpy as np

from ..reference.op import Op
from ..reference.tensors.dtypes import DType
from ..reference.tensors.tensor import Array, Shape, Tensor


@dataclass(frozen=True)
class View:
    """The element at (i, j, ...) lies `offset + i * strides[0] + ...` bytes into the buffer."""

    strides: Shape
    offset: int = 0

    def __post_init__(self) -> None:
        vars(self).update(strides=tuple(map(index, self.strides)), offset=index(self.offset))

    def bounds(self, tensor: Tensor) -> tuple[int, int]:
        """The offsets of the first and the last element in memory."""
        reach = [(n - 1) * stride for n, stride in zip(tensor.shape, self.strides, strict=True)]
        low, high = sum(min(0, each) for each in reach), sum(max(0, each) for each in reach)
        return self.offset + low, self.offset + high

    def over(self, memory: Array, tensor: Tensor) -> Array:
        """The tensor's elements among those of a flat array, which may be of another type."""
        size = tensor.dtype.itemsize
        strides = [stride // size * memory.itemsize for stride in self.strides]
        return np.lib.stride_tricks.as_strided(memory[self.offset // size :], tensor.shape, strides)


@dataclass(frozen=True)
class Repacked:
    """A buffer that a function on the host makes of tensors in logical order.

    For an output, the function may only move elements and add zeros. Those slots are not judged.
    """

    function: Callable[..., Any]
    # The tensors that it takes. By default, the one that has the buffer's name.
    of: str | tuple[str, ...] | None = None

    def sources(self, name: str) -> tuple[str, ...]:
        given = name if self.of is None else self.of
        return (given,) if isinstance(given, str) else tuple(given)

    def apply(self, *arrays: Array) -> Array:
        """Flat, and as bytes if no dtype has its type."""
        made = np.ascontiguousarray(self.function(*arrays)).ravel()
        return made if DType.of(made) else made.view(np.uint8)


@dataclass(frozen=True)
class InPlace:
    """An output that is written over an input, and is held as that is."""

    input: str = "input"


Storage: TypeAlias = View | Repacked | InPlace
# By buffer.
Stored: TypeAlias = Mapping[str, Storage]


def stored_tensors(op: Op, stored: Stored) -> dict[str, Tensor]:
    """What each of those buffers holds. It raises if a storage does not fit the case."""
    return {name: _tensor(op, stored, name) for name in stored}


def _tensor(op: Op, stored: Stored, name: str) -> Tensor:
    storage = stored.get(name)
    if not isinstance(storage, Storage | None):
        raise TypeError(f"{name} must be stored as a View, Repacked or InPlace")
    if isinstance(storage, Repacked):
        return _repacked(op, name, storage)
    if name not in op.tensors:
        raise ValueError(f"the case has no tensor {name}, only {', '.join(op.tensors)}")
    tensor = op.tensors[name]
    if isinstance(storage, View):
        return _viewed(name, tensor, storage)
    if not storage:
        return tensor
    if name not in op.output_tensors or storage.input not in op.input_tensors:
        raise ValueError(
            f"an output can be written over an input; {name} and {storage.input} cannot"
        )
    if isinstance(stored.get(storage.input), InPlace):
        raise ValueError(f"{storage.input} is an input, and cannot itself be in place")
    if tensor != op.tensors[storage.input]:
        raise ValueError(
            f"{name} and {storage.input} differ in shape, type, layout or padding, "
            "so one cannot be written over the other; refuse such cases in `validate`"
        )
    if isinstance(held := stored.get(storage.input), Repacked):
        places(tensor, name, held)
    return _tensor(op, stored, storage.input)


def _viewed(name: str, tensor: Tensor, view: View) -> Tensor:
    size = tensor.dtype.itemsize
    if len(view.strides) != len(tensor.shape):
        raise ValueError(f"{name} has {len(tensor.shape)} axes, and {len(view.strides)} strides")
    if any(each % size for each in (view.offset, *view.strides)):
        raise ValueError(f"the offset and the strides of {name} must be multiples of {size} bytes")
    first, last = view.bounds(tensor)
    if first < 0:
        raise ValueError(f"the view of {name} starts {-first} bytes before its buffer")
    if not _is_nested(tensor, view):
        used = np.zeros(last // size + 1, bool)
        view.over(used, tensor)[...] = True
        if np.count_nonzero(used) < tensor.size:
            raise ValueError(f"the strides {view.strides} put two elements of {name} in one place")
    return Tensor((last // size + 1,), tensor.dtype)


def _is_nested(tensor: Tensor, view: View) -> bool:
    """Whether each axis steps over all of the faster ones, which rules out an overlap."""
    span = 0
    for stride, extent in sorted(zip(map(abs, view.strides), tensor.shape, strict=True)):
        if extent > 1 and stride <= span:
            return False
        span += stride * (extent - 1)
    return True


def _repacked(op: Op, name: str, repacked: Repacked) -> Tensor:
    sources = repacked.sources(name)
    known = [name] if name in op.output_tensors else list(op.input_tensors)
    if strangers := [each for each in sources if each not in known]:
        raise ValueError(f"{name} cannot be made of {strangers[0]}, only of {', '.join(known)}")
    if name in op.output_tensors:
        return Tensor((len(places(op.tensors[name], name, repacked)),), op.tensors[name].dtype)
    tensors = (op.tensors[each] for each in sources)
    with np.errstate(all="ignore"):
        made = repacked.apply(*(np.zeros(each.shape, each.dtype.numpy) for each in tensors))
    if not made.size:
        raise ValueError(f"the function for {name} gave no elements")
    return Tensor((made.size,), DType.of(made) or DType.U8)


def places(tensor: Tensor, name: str, repacked: Repacked) -> Array:
    """For each slot of an output's buffer, the number of its element from 1, or else 0."""
    numbers = np.arange(1, tensor.size + 1)
    found = np.asarray(repacked.function(numbers.reshape(tensor.shape))).ravel()
    if not np.array_equal(np.sort(found[found != 0]), numbers):
        raise ValueError(
            f"the function for {name}, an output, must keep each element once, with its value "
            "and its type, and add only zeros"
        )
    return found.astype(np.int64, copy=False)
