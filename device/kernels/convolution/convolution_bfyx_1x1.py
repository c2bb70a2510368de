from math import prod

from ....reference.ops.convolution import Convolution
from ....reference.tensors.dtypes import FLOATS, DType
from ...arguments import Scalar
from ...capabilities import Capabilities
from ...codegen.intrinsics import LANES, sub_group_constants
from ...codegen.sizes import ceil_div, round_up
from ...kernel import Dispatch, Kernel, Priority, Step
from ...key import Feature, Key, Machine

_FEATURES_PER_STEP = 8


class ConvolutionBfyx1x1(Kernel[Convolution]):
    """A sub-group makes 16 positions by 16 filters; each lane owns one position."""

    name = "convolution_bfyx_1x1"
    op = Convolution
    key = Key(
        dtypes=FLOATS,
        layouts=("bf8_xy16", "bfyx"),
        out_layouts=("bfyx", "yxfb", "bf8_xy16"),
        weights_layouts=("os_i_osv16__ai8",),
        features=Feature.SAME_TYPES
        | Feature.ACTIVATION
        | Feature.ANY_BIAS
        | Feature.DILATION
        | Feature.SPLIT
        | Feature.DEPTHWISE,
        machine=Machine.SUB_GROUPS,
    )
    boundaries = {
        "input=2x8x1x{}:filters=5:window=1": (LANES,),
        "input=2x{}x3x7:filters=16:window=1:dilation=2": (_FEATURES_PER_STEP,),
        "input=3x16x4x4:filters={}:window=1": (LANES,),
        "input=2x30x5x5:filters=34,64:window=1:split=2": (),
        "input=2x32x2x8:filters=64:window=1:split=4,16": (),
        # Either side of the depthwise option's thresholds.
        "input=2x120x3x6:filters=30:window=1:split=15": (),
        "input=2x144x3x6:filters=16:window=1:split=16": (),
        "input=2x17x3x6,2x136x3x6:filters=51:window=1:groups=17": (),
    }

    def validate(self, op: Convolution, device: Capabilities) -> str | None:
        if max(op.window) > 1:
            return "the window is not 1x1"
        if max(op.stride) > 1:
            return "the stride is not 1"
        if op.padding:
            return "the convolution pads or crops its input"
        if op.in_pad:
            return "the input has memory padding"
        if op.layout == "bfyx" and (prod(op.input[2:]) != LANES or op.input[1] % 8):
            return "bfyx input must coincide with bf8_xy16: Y*X = 16, and F a multiple of 8"
        return None

    def priority(self, op: Convolution, device: Capabilities) -> Priority:
        # A CPU passes the weights between lanes through memory, and is faster with any tiles.
        return Priority.P8 if device.is_cpu else Priority.P2

    def dispatch(self, op: Convolution, device: Capabilities) -> Dispatch:
        # Depthwise parts are merged into one launch.
        launches = 1 if op.is_depthwise else op.split
        filters = op.filters // launches
        sizes = (ceil_div(prod(op.input[2:]), LANES), round_up(filters, LANES), op.input[0])
        steps = [
            Step(self.name, sizes, (1, LANES, 1), arguments=(*op.tensors, Scalar(DType.I32, part)))
            for part in range(launches)
        ]
        constants = {
            **sub_group_constants(device, lane_axis=1),
            "DEPTHWISE": op.is_depthwise,
            "LAUNCHES": launches,
            "FILTERS_PER_LAUNCH": filters,
            "FILTERS_PER_PART": op.filters // op.parts,
            **({"LEFTOVERS": 1} if filters % LANES else {}),
        }
        return Dispatch(steps, constants, local_bytes=4 * LANES * _FEATURES_PER_STEP)
