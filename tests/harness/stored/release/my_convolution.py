"""The kernel in my_convolution.cl.

Check it with `clverify sweep --plugin my_convolution.py`.
"""

from collections.abc import Mapping
from math import prod
from typing import NamedTuple

from clverify.harness.api import (
    Capabilities,
    Convolution,
    Dispatch,
    DType,
    Feature,
    Kernel,
    Key,
    Pooling,
    Priority,
    one_item_each,
)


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


def window_constants(along: Mapping[str, Window]) -> dict[str, int]:
    constants = {}
    for axis, window in along.items():
        constants[f"STRIDE_{axis.upper()}"] = window.stride
        constants[f"DILATION_{axis.upper()}"] = window.dilation
        constants[f"LOWER_PADDING_{axis.upper()}"] = window.lower
        constants[f"UPPER_PADDING_{axis.upper()}"] = window.upper
    return constants


def windows(op: Convolution | Pooling) -> dict[str, Window]:
    given = zip(op.window, op.stride, op.dilation, op.padding.lower, op.padding.upper, strict=True)
    axes = op.input_tensors["input"].axes[2:]
    present = {axis: Window(*values) for axis, values in zip(axes, given, strict=True)}
    return {axis: present.get(axis, Window()) for axis in "zyx"}


class MyConvolutionKernel(Kernel[Convolution]):
    """One work item for each output."""

    name = "my_convolution"
    op = Convolution
    # What it takes. A sweep puts each claim to the test, so claim only what the code handles.
    key = Key(
        dtypes=(DType.F32, DType.F16),
        layouts=("bfyx", "bfzyx"),
        weights_layouts=("oi", "oiyx", "oizyx"),
        features=Feature.FLOAT_LAYER
        | Feature.DILATION
        | Feature.GROUPS
        | Feature.SPLIT
        | Feature.DEPTHWISE,
    )
    # Shapes to try. Each block size n puts n - 1, n, n + 1 and 2.5 n in place of the braces.
    boundaries = {
        "input=1x3x{}:filters=1:window=3:padding=1": (128,),
        "input=5x35x4x5:filters=19:window=3x2:stride=2x1:dilation=1x2:padding=1x0x2x3": (),
        "input=2x6x3x4x5:filters=4:window=2x1x3:groups=2": (),
        "input=2x32x3x3:filters=48:window=2:split=16": (),
    }

    def validate(self, op: Convolution, device: Capabilities) -> str | None:
        """Why it cannot take a case that its key covers, or None if it can."""
        return None

    def priority(self, op: Convolution, device: Capabilities) -> Priority:
        return Priority.P1

    def dispatch(self, op: Convolution, device: Capabilities) -> Dispatch:
        constants = {"FILTERS_PER_GROUP": op.filters // op.parts, **window_constants(windows(op))}
        return Dispatch([one_item_each(self.name, prod(op.output_shape), device)], constants)
