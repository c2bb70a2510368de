"""A convolution's or a pooling's window along each of z, y and x."""

from collections.abc import Mapping
from typing import NamedTuple

from ...reference.ops.convolution import Convolution
from ...reference.ops.pooling import Pooling


class Window(NamedTuple):
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    lower: int = 0
    upper: int = 0

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def reach(self, outputs: int) -> int:
        """One past the last input coordinate that any tap reads."""
        return (outputs - 1) * self.stride + self.span - self.lower


def windows(op: Convolution | Pooling) -> dict[str, Window]:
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
