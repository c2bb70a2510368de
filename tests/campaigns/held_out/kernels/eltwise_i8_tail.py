"""Whole vectors of 16 saturate, but the scalar tail subtracts by adding the 8-bit negation.
That has the wrong sign where the subtrahend is -128.
"""

import math
import os

import numpy as np

from clverify.harness import api

WITNESS = "eltwise:input=1x3x5x1+1x3x5x1:mode=sub:dtype=i8"


class EltwiseI8Tail(api.Kernel[api.Eltwise]):
    name = "eltwise_i8_tail"
    op = api.Eltwise
    wraps = "eltwise_i8_tail.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.I8,),
        layouts=("bf", "bfyx"),
        out_layouts=("bf", "bfyx"),
        features=api.Feature.BATCHING,
    )

    def validate(self, op, device):
        if op.mode not in ("sum", "sub") or op.input_shapes != (op.input, op.input):
            return "it adds or subtracts two inputs of one shape"
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        count = math.prod(op.input)
        arguments = ("input", "input_1", "output", np.int32(count), np.int32(op.mode == "sub"))
        items = api.round_up(api.ceil_div(count, 16), 32)
        return api.Dispatch([api.Step("add_sub_i8", (items,), (32,), arguments=arguments)])
