"""Convolutions over two axes, dense and depthwise. Their strides count elements."""

from math import prod

from clverify.harness import api

from .operands import RANK
from .wrapper import ROWS, STRIDED, Launch, Wrapper, key

TILE = 64


def convolution_key(inputs, *features, dtype="f32"):
    features = ("no_bias", "dilation", *features)
    return key(inputs, *features, dtypes=(dtype,), weights_layouts=("oiyx",))


class Convolution(Wrapper):
    op = api.Convolution
    sources = ("weights", "input")

    def refusal(self, op):
        if (
            len(op.input) != RANK
            or op.padding.lower != op.padding.upper
            or min(op.padding.lower) < 0
        ):
            return "it has two spatial axes, each padded alike on both sides"
        return None

    def constants(self, op, device):
        return {"USE_FP16": 1} if op.dtype == "f16" else {}

    def arguments(self, op, weights, image, dst):
        sizes = (*weights.ne[:2], *image.ne, *dst.ne[:3])
        names = ("KW", "KH", "W", "H", "Cin", "N", "OW", "OH", "Cout")
        arguments = dict(zip(names, sizes, strict=True), C=op.input[1])
        for letter, (y, x) in {"s": op.stride, "p": op.padding.lower, "d": op.dilation}.items():
            arguments |= {f"{letter}0": x, f"{letter}1": y}
        for number, operand in (("0", weights), ("1", image), ("", dst)):
            strides = (stride // op.dtype.itemsize for stride in operand.nb)
            arguments |= {f"nb{number}{axis}": each for axis, each in enumerate(strides)}
        return arguments

    def launch(self, op, device, *operands):
        arguments = self.arguments(op, *operands)
        for name, operand in zip(("knl", "src", "dst"), operands, strict=True):
            arguments |= {f"p_{name}": operand.buffer, f"off_{name}": operand.offset}
        arguments["shared"] = api.LocalMemory(2 * 16 * TILE * op.dtype.itemsize)
        places = prod(op.output_shape) // op.filters
        size = api.ceil_div(op.filters, TILE) * 16, api.ceil_div(places, TILE) * 8
        return Launch(size, (16, 8), arguments)


class Depthwise(Convolution):
    key = convolution_key(ROWS, "groups", "depthwise")

    def refusal(self, op):
        is_depthwise = op.groups == op.filters == op.input[1]
        return super().refusal(op) if is_depthwise else "it has a filter for each feature"

    def launch(self, op, device, *operands):
        arguments, width = self.arguments(op, *operands), device.group_size(256)
        for name, operand in zip(("weights", "input", "output"), operands, strict=True):
            arguments |= {name: operand.buffer, f"{name}_offset": operand.offset}
        return Launch((api.round_up(prod(op.output_shape), width),), (width,), arguments)


_EXAMPLE = "input=2x5x9x11:filters=5:window=3x2:stride=1x2:padding=1:bias=none"
KERNELS = [
    *(
        Convolution.of(
            "kernel_conv_2d",
            "conv2d",
            f"{_EXAMPLE}:dtype={dtype}",
            name=f"conv_2d_{dtype}",
            key=convolution_key(STRIDED, dtype=dtype),
        )
        for dtype in ("f32", "f16")
    ),
    Depthwise.of("kernel_conv2d_dw_f32_f32", "conv2_dw", f"{_EXAMPLE}:groups=5"),
]
