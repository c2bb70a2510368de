"""Pooling, on images and on buffers in NC4HW4."""

from clverify.harness import api

from .images import Pixels, blocks
from .wrapper import STANDARD, Launch, Wrapper, flags, group_for, key

_LARGEST_GROUP = 512


class _Pooling(Wrapper):
    op = api.Pooling

    @property
    def is_global(self):
        return self.function.startswith("global")

    def refusal(self, op):
        if self.is_global and not op.is_global:
            return "it pools whole planes"
        if max(op.dilation) > 1:
            return "it has no dilation"
        is_uneven = op.mode == "average_padded" and op.padding.lower != op.padding.upper
        return "it counts the same padding on both sides" if is_uneven else None

    def declared(self, op, device):
        """A maximum starts from the least finite float, and passes over NaN."""
        return api.Arithmetic.FINITE_ONLY if op.mode == "max" else STANDARD

    def pooling(self, op, device, items, arguments):
        """`items` are those of a kernel that is not global."""
        arguments |= {
            "input_shape": op.input[2:],
            "pad_shape": op.padding.lower,
            "stride_shape": op.stride,
            "kernel_shape": op.window,
            "rediceOutput": arguments["output"],
        }
        macros = flags(POOL_AVG=op.mode != "max", COUNT_INCLUDE_PADDING=op.mode == "average_padded")
        if not self.is_global:
            return Launch(items, arguments, macros)
        group = group_for(op.terms, device, _LARGEST_GROUP)
        items = (group, blocks(op.input[1]), op.input[0])
        return Launch(items, arguments, macros | {"LOCAL_SIZE": group}, group)


class OnImages(_Pooling):
    wraps = "pooling.cl"
    key = key()

    def launch(self, op, device):
        batch, channels, height, width = op.output_shape
        arguments = {"input": Pixels("input"), "output": Pixels("output"), "output_height": height}
        return self.pooling(op, device, (blocks(channels), width, batch * height), arguments)


class OnBuffers(_Pooling):
    wraps = "pooling_buf.cl"
    key = key(layouts=("fs_b_yx_fsv4",))

    def launch(self, op, device):
        batch, channels, height, width = op.output_shape
        arguments = {"input": "input", "output": "output"}
        arguments |= {"output_shape": (height, width), "batch": batch}
        return self.pooling(op, device, (width, batch * height, blocks(channels)), arguments)


_WINDOWS, _GLOBAL = "input=2x5x6x7:window=3x2:stride=2:padding=1", "input=2x5x6x7"
KERNELS = (
    OnImages.of("pooling", _WINDOWS),
    OnImages.of("global_pooling", _GLOBAL),
    OnBuffers.of("pooling", f"{_WINDOWS}:layout=nc4hw4", name="pooling_buf"),
    OnBuffers.of("global_pooling_buf", f"{_GLOBAL}:layout=nc4hw4"),
)
