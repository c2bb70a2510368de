"""Where a tensor's elements lie in its buffer: offsets, pitches and blocks."""

from collections.abc import Iterator, Sequence
from math import gcd, prod
from typing import NamedTuple

from ...reference.tensors.tensor import Tensor
from ..storage import View

ALL_AXES = "bfzyx"

# The digits of an offset, fastest first. "f:16" is the place in a block of 16 features, and a
# later "f" counts those blocks. Joined letters are flattened. Weights have o and i as b and f.
_DIGITS = {
    **dict.fromkeys(("f", "bf", "bfyx", "bfzyx", "oi", "oiyx", "oizyx"), "x y z f b"),
    **dict.fromkeys(("fb", "fyxb", "io", "iyxo"), "b x y z f"),
    **dict.fromkeys(("byxf", "oyxi"), "f x y z b"),
    **dict.fromkeys(("yxfb", "yxio"), "b f x y z"),
    "byfx": "x f y z b",
    "bf8_xy16": "zyx:16 f:8 zyx f b",
    "byxf_af32": "f:32 f x y z b",
    "fs_bs_yx_bsv4_fsv32": "f:32 b:4 x y z b f",
    "b_fs_yx_fsv4": "f:4 x y z f b",
    "fs_b_yx_fsv4": "f:4 x y z b f",
    "bfyx_f16": "f:16 x y z f b",
    "fs_b_yx_fsv32": "f:32 x y z b f",
    **dict.fromkeys(("bs_f_bsv8_af8", "os_i_osv8__ai8"), "b:8 fzyx:8 fzyx b"),
    **dict.fromkeys(("bs_f_bsv16_af8", "os_i_osv16__ai8"), "b:16 fzyx:8 fzyx b"),
    **dict.fromkeys(("os_iyx_osv16", "os_i_osv16"), "b:16 x y z f b"),
    "os_is_yx_isa8_osv8_isv4": "f:4 b:8 f:8 x y z f b",
    "os_is_yx_osv16_isv4": "f:4 b:16 x y z f b",
}


class Digit(NamedTuple):
    """The coordinate along `axes`, divided by `unit`, modulo `extent`, moves by `pitch`."""

    axes: str
    unit: int
    extent: int
    pitch: int


class Placement:
    """A tensor on all five axes; one that it lacks has extent 1."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor
        self.extents = dict.fromkeys(ALL_AXES, 1) | dict(
            zip(tensor.axes, tensor.shape, strict=True)
        )
        self.digits = list(self._digits())
        self.fastest_first = "".join(dict.fromkeys(a for d in self.digits for a in d.axes[::-1]))
        self._runs: dict[str, list[Digit]] = {}
        for digit in self.digits:
            self._runs.setdefault(digit.axes, []).append(digit)
        # Only the axes along which elements are evenly spaced have a pitch.
        self.pitches = {
            axis: digits[0].pitch * self._weight(axis, axes)
            for axes, digits in self._runs.items()
            if len(digits) == 1
            for axis in axes
        }
        self.offset = 0
        # Lower padding that ends inside a block cannot go into the offset.
        self.shifts = dict.fromkeys(ALL_AXES, 0)
        for axis, lower in zip(tensor.axes, tensor.padding.lower, strict=True):
            if lower:
                self.shifts[axis] = lower % self._runs[axis][-1].unit
                self.offset += self.distance(axis, lower - self.shifts[axis])

    def _digits(self) -> Iterator[Digit]:
        units: dict[str, int] = {}
        last, pitch = None, 1
        for word in _DIGITS[self._tensor.layout].split():
            axes, _, size = word.partition(":")
            unit = units.get(axes, 1)
            extent = int(size) if size else -(-self._tensor.padded_extent(axes) // unit)
            if last and last.axes == axes:
                last = last._replace(extent=last.extent * extent)
            else:
                yield from [last] if last else []
                last = Digit(axes, unit, extent, pitch)
            units[axes], pitch = unit * extent, pitch * extent
        yield from [last] if last else []

    def _weight(self, axis: str, axes: str) -> int:
        """How far one step along the axis moves the flattened coordinate of `axes`."""
        return prod(self.extents[faster] for faster in axes.partition(axis)[2])

    def in_memory_order(self, axes: str) -> list[str]:
        return [axis for axis in self.fastest_first if axis in axes]

    def block(self, axis: str) -> int | None:
        """How many coordinates are evenly spaced before the next block, if there are blocks."""
        return None if axis in self.pitches else self._runs[axis][0].extent

    def distance(self, axis: str, coordinate: int) -> int:
        """From coordinate 0, which must start a block, to that one."""
        if axis in self.pitches:
            return coordinate * self.pitches[axis]
        *inner, last = self._runs[axis]
        within = sum(coordinate // d.unit % d.extent * d.pitch for d in inner)
        return within + coordinate // last.unit * last.pitch

    def vector_width(self, axis: str, most: int) -> int:
        """The widest vector along the axis that is aligned at every multiple of its width."""
        moving = [digit for digit in self.digits if digit.extent > 1]
        if not moving or self.pitches.get(axis, moving[0].pitch * (moving[0].axes == axis)) != 1:
            return 1
        return gcd(most, self.offset, self.shifts[axis], *(digit.pitch for digit in moving[1:]))

    def offset_expression(self) -> str:
        """OpenCL C for the offset of the element at b, f, z, y, x."""
        axes = self._tensor.axes
        terms = [str(self.offset)]
        terms += [f"({axis}) * {self.pitches[axis]}" for axis in axes if axis in self.pitches]
        for run, digits in self._runs.items():
            if len(digits) > 1:
                parts = [f"({a}) * {self._weight(a, run)}" for a in run if a in axes]
                coordinate = " + ".join([*parts, str(self.shifts[run[-1]])])
                for digit in digits:
                    wrap = f" % {digit.extent}" * (digit is not digits[-1])
                    place = f"(uindex_t)({coordinate}) / {digit.unit}{wrap}"
                    terms.append(f"(index_t)({place}) * {digit.pitch}")
        return f"({' + '.join(terms)})"

    def alignment_expression(self) -> str:
        """OpenCL C that is true if the unsigned offset `n` is that of an alignment slot."""
        tests = []
        for run, digits in self._runs.items():
            if (used := self._tensor.padded_extent(run)) < prod(d.extent for d in digits):
                terms = (f"(n) / {d.pitch} % {d.extent} * {d.unit}" for d in digits)
                tests.append(f"({' + '.join(terms)} >= {used})")
        return f"({' | '.join(tests) or 0})"

    def logical_steps(self) -> list[tuple[int, int]]:
        """Memory order as runs through logical order: (stride, count), fastest first."""
        runs: list[tuple[int, int]] = []
        for digit in (digit for digit in self.digits if digit.extent > 1):
            stride = digit.unit * self._weight(digit.axes[-1], ALL_AXES)
            if runs and prod(runs[-1]) == stride:
                runs[-1] = (runs[-1][0], runs[-1][1] * digit.extent)
            else:
                runs.append((stride, digit.extent))
        return runs


def element_at(prefix: str, tensor: Tensor, coordinates: Sequence[str]) -> str:
    """OpenCL C for an element's offset, by a variable for each axis. An extent of 1 stretches."""
    named = zip(tensor.axes, coordinates, tensor.shape, strict=True)
    given = {axis: variable for axis, variable, extent in named if extent > 1}
    return f"{prefix}_AT({', '.join(given.get(axis, '0') for axis in ALL_AXES)})"


def view_of(tensor: Tensor) -> View:
    """The byte strides and the byte offset that a tensor has by its layout and padding."""
    if tensor.is_blocked:
        raise ValueError(f"{tensor.layout} is a blocked layout, which has no strides")
    at, size = Placement(tensor), tensor.dtype.itemsize
    return View(tuple(at.pitches[axis] * size for axis in tensor.axes), at.offset * size)


def same_memory(first: Tensor, second: Tensor) -> bool:
    """Whether two layouts of one shape are dense and coincide, as bfyx does with bf."""
    if not first.stored_size == second.stored_size == first.size:
        return False
    return Placement(first).logical_steps() == Placement(second).logical_steps()
