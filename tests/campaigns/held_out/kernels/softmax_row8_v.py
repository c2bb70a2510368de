"""An f32 softmax over the last axis: a work group for each row, eight values at a time.

Fault: the horizontal maximum names lane 6 twice and lane 7 never. Softmax does not depend on the
shift, so this shows only when a value in lane 7 is so far above the rest that exp overflows.
"""

import os

import numpy as np

from clverify.harness import api

WITNESS = "softmax:input=64x40"


class SoftmaxRow8(api.Kernel[api.Softmax]):
    name = "softmax_row8_v"
    op = api.Softmax
    wraps = "softmax_row8_v.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.F32,),
        layouts=("bf", "bfyx"),
        features=api.Feature.BATCHING | api.Feature.AXIS_F | api.Feature.AXIS_X,
    )

    def validate(self, op, device):
        if op.axis != ("f" if len(op.input) == 2 else "x") or op.out_layout != op.layout:
            return "it works along the last axis, and keeps the layout"
        if device.max_group_size < 16:
            return "it needs work groups of 16"
        if op.tensors["input"].size > 2**26:
            return "its offsets and work-item ids have 32 bits"
        return None

    def dispatch(self, op, device):
        rows = op.tensors["input"].size // op.classes
        arguments = ("input", "output", np.int32(op.classes))
        step = api.Step("softmax_row8", (rows * 16,), (16,), arguments=arguments)
        return api.Dispatch([step], local_bytes=128)
