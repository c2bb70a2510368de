"""Convolutions on images."""

from clverify.harness import api

from .images import Pixels, blocks, depthwise_filters, filters, vector
from .wrapper import Launch, Wrapper, flags, key

_FEATURES = api.Feature.ACTIVATION | api.Feature.BIAS_PER_FEATURE | api.Feature.DILATION


def _is_dense(op):
    return max(*op.stride, *op.dilation) == 1


def _fused(op):
    is_relu6 = op.activation.name == "clamp" and op.activation.parameters == (0, 6)
    return flags(RELU=op.activation.name == "relu", RELU6=is_relu6)


class _Convolution(Wrapper):
    op = api.Convolution
    # Its activations turn NaN into 0.
    arithmetic = "finite_only"
    half_arithmetic = "f16_sums"

    def refusal(self, op):
        if op.activation and not _fused(op):
            return "the host fuses only relu and relu6"
        return "its padding is negative" if min(op.padding.lower + op.padding.upper) < 0 else None

    def common(self):
        return {
            "input": Pixels("input"),
            "output": Pixels("output"),
            "bias": Pixels("bias", vector),
        }


class Direct(_Convolution):
    """The host times three kernels, and keeps the fastest."""

    wraps = "conv_2d.cl"
    key = key(_FEATURES, weights_layouts=("oiyx",))
    # The channels, rows and columns that an item makes.
    tile = (4, 1, 4)

    def refusal(self, op):
        if op.window == (1, 1) and not any(op.padding.lower):
            return "the host has other kernels for 1x1"
        return super().refusal(op)

    def launch(self, op, device):
        batch, *extents = op.output_shape
        channels, rows, columns = map(api.ceil_div, extents, self.tile)
        arguments = self.common() | {
            "weights": Pixels("weights", filters),
            "input_shape": op.input[2:],
            "in_channel_block_length": blocks(op.input[1]),
            "output_shape": op.output_shape[2:],
            "weights_shape": op.window,
            "stride_shape": op.stride,
            "padding_shape": op.padding.lower,
            "dilation_shape": op.dilation,
            "out_width_blocks": columns,
            "out_channel_blocks": blocks(op.filters),
            "out_height_blocks": rows,
        }
        lacks_block = self.tile[0] == 8 and blocks(op.filters) % 2
        macros = flags(BIAS=True, MNN_CONV_S1D1=_is_dense(op), CHANNEL_BOUNDARY_PROTECT=lacks_block)
        return Launch((channels * columns, batch * rows), arguments, macros | _fused(op))


class Depthwise(_Convolution):
    wraps = "depthwise_conv2d.cl"
    key = key(_FEATURES, api.Feature.GROUPS, api.Feature.DEPTHWISE, weights_layouts=("oiyx",))

    def refusal(self, op):
        if not op.groups == op.filters == op.input[1]:
            return "each channel must have one filter of its own"
        if _is_dense(op) != self.function.endswith("_s1"):
            return "the host has another kernel for this stride and dilation"
        return super().refusal(op)

    def launch(self, op, device):
        batch, channels, height, width = op.output_shape
        arguments = self.common() | {
            "filter": Pixels("weights", depthwise_filters),
            "inputShape": op.input[2:],
            "inChannelBlocks": blocks(channels),
            "outputShape": (height, width),
            "filterShape": op.window,
            "paddingShape": op.padding.lower,
        }
        if not _is_dense(op):
            arguments |= {"dilationShape": op.dilation, "strideShape": op.stride}
        return Launch((blocks(channels) * blocks(width), batch * height), arguments, _fused(op))


_DIRECT = "input=2x5x6x7:filters=9:window=3x2:padding=1"
_DEPTHWISE = "input=2x6x5x7:filters=6:groups=6:window=3x2:padding=1"
KERNELS = (
    Direct.of("conv_2d_c4h1w4", _DIRECT),
    Direct.of("conv_2d_c4h4w1", _DIRECT, tile=(4, 4, 1)),
    Direct.of("conv_2d_c8h4w1", _DIRECT, tile=(8, 4, 1)),
    Depthwise.of("depthwise_conv2d_s1", _DEPTHWISE),
    Depthwise.of("depthwise_conv2d", f"{_DEPTHWISE}:stride=2x1"),
)
