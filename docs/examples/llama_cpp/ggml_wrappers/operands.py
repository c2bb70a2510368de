"""A case's tensors as ggml describes them: a buffer, a byte offset, four extents, four strides."""

from dataclasses import dataclass, replace
from math import prod

from clverify.harness import api

RANK = 4


@dataclass(frozen=True)
class Operand:
    buffer: str
    offset: int
    # Extents and byte strides, the fastest axis first.
    ne: tuple[int, ...]
    nb: tuple[int, ...]

    @classmethod
    def of(cls, name, tensor, view):
        missing = RANK - len(tensor.shape)
        whole = view.strides[0] * tensor.shape[0]
        ne, nb = (*tensor.shape[::-1], *[1] * missing), (*view.strides[::-1], *[whole] * missing)
        return cls(name, view.offset, ne, nb)

    @property
    def rows(self):
        return prod(self.ne[1:])

    def with_unit_axis(self, axis):
        ne, nb = (*self.ne[:axis], 1, *self.ne[axis:]), (*self.nb[: axis + 1], *self.nb[axis:])
        return replace(self, ne=ne[:RANK], nb=nb[:RANK])

    def arguments(self, number):
        """By the names that nearly all kernels use. The destination's number is ""."""
        return {
            f"src{number}" if number != "" else "dst": self.buffer,
            f"offset{number}" if number != "" else "offsetd": self.offset,
            **{f"ne{number}{axis}": extent for axis, extent in enumerate(self.ne)},
            **{f"nb{number}{axis}": stride for axis, stride in enumerate(self.nb)},
        }


def placed(op, device):
    """Each tensor has an offset of its own, so a kernel that drops or swaps one fails."""
    views = {name: api.view_of(tensor) for name, tensor in op.tensors.items()}
    return {
        name: api.View(view.strides, view.offset + number * device.buffer_alignment)
        for number, (name, view) in enumerate(views.items(), 1)
    }


def is_contiguous(tensor):
    return not tensor.padding and tensor.layout in ("f", "bf", "bfyx", "oi", "oiyx")
