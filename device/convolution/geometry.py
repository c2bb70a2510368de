"""A convolution's window along each of z, y and x."""

from collections.abc import Mapping
from typing import NamedTuple

from ...reference.convolution import Convolution


class Window(NamedTuple):
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    lower: int = 0
    upper: int = 0

    def reach(self, outputs: int) -> int:
        """One past the last input coordinate that any tap reads."""
        return (outputs - 1) * self.stride + (self.taps - 1) * self.dilation - self.lower + 1


def windows(op: Convolution) -> dict[str, Window]:
    given = zip(op.window, op.stride, op.dilation, op.padding.lower, op.padding.upper, strict=True)
    axes = op.input_tensors["input"].axes[2:]
    present = {axis: Window(*values) for axis, values in zip(axes, given, strict=True)}
    return {axis: present.get(axis, Window()) for axis in "zyx"}


def window_constants(along: Mapping[str, Window]) -> dict[str, int]:
    constants = {}
    for axis, window in along.items():
        constants[f"STRIDE_{axis.upper()}"] = window.stride
        constants[f"DILATION_{axis.upper()}"] = window.dilation
        constants[f"LOWER_PADDING_{axis.upper()}"] = window.lower
        constants[f"UPPER_PADDING_{axis.upper()}"] = window.upper
    return constants
