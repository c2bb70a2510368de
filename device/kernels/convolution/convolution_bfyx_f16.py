from collections.abc import Iterable
from dataclasses import dataclass

from ....reference.ops.convolution import Convolution
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.intrinsics import LANES, sub_group_constants
from ...codegen.placement import Placement
from ...codegen.sizes import ceil_div, evenly
from ...codegen.windows import window_constants, windows
from ...kernel import Dispatch, Priority, Step, TunableKernel
from ...key import Feature, Key, Machine


@dataclass(frozen=True)
class Strip:
    positions: int


class ConvolutionBfyxF16(TunableKernel[Convolution, Strip]):
    """A sub-group makes a strip of positions for one block of filters; each lane owns a filter."""

    name = "convolution_bfyx_f16"
    op = Convolution
    key = Key(
        dtypes=FLOATS,
        layouts=("bfyx_f16", "fs_b_yx_fsv32"),
        weights_layouts=("os_iyx_osv16",),
        features=Feature.FLOAT_LAYER | Feature.DILATION,
        machine=Machine.SUB_GROUPS,
    )
    boundaries = {
        "input=2x{}x3x4:filters=5:window=2x3:padding=1x0x0x2": (LANES, 32),
        "input=1x3x5x3:filters={}:window=2:dilation=2x1": (LANES, 32),
        "input=2x17x3x{}:filters=18:window=3:stride=2x1:padding=1": (8,),
    }

    def validate(self, op: Convolution, device: Capabilities) -> str | None:
        if op.in_pad.lower[1] % LANES:
            return "the padding before the input's features is not a multiple of 16"
        return None

    def priority(self, op: Convolution, device: Capabilities) -> Priority:
        # Each multiplication takes an operand from another lane, which only Intel's GPUs do freely.
        intel = sub_group_constants(device, 0)["SUB_GROUPS"] == "INTEL"
        return Priority.P2 if intel and not device.is_cpu else Priority.P8

    def variants(self, op: Convolution, device: Capabilities) -> Iterable[Strip]:
        return [Strip(evenly(op.output_shape[-1], most)) for most in (8, 4, 16, 2)]

    def dispatch_variant(self, op: Convolution, device: Capabilities, variant: Strip) -> Dispatch:
        extents = Placement(op.output_tensors["output"]).extents
        strips = ceil_div(extents["x"], variant.positions)
        groups = strips * extents["y"] * extents["b"] * ceil_div(op.filters, LANES)
        return Dispatch(
            [Step(self.name, (groups * LANES,), (LANES,))],
            {
                **sub_group_constants(device, lane_axis=0),
                **window_constants(windows(op)),
                "POSITIONS": variant.positions,
                "STRIPS": strips,
            },
            local_bytes=4 * LANES * variant.positions,
        )
