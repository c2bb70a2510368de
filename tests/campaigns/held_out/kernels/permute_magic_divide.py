"""Indices are divided by multiplying with a rounded-up 32-bit reciprocal. The quotient can be
one too high once index times divisor passes 2^32, and is not corrected.
"""

import math
import os

import numpy as np

from clverify.harness import api

WITNESS = "permute:input=1x5000x384:order=bxf"


class PermuteMagicDivide(api.Kernel[api.Permute]):
    name = "permute_magic_divide"
    op = api.Permute
    wraps = "permute_magic_divide.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.F32,),
        layouts=("bf", "bfyx"),
        out_layouts=("bf", "bfyx"),
        features=api.Feature.BATCHING,
    )

    def validate(self, op, device):
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        rank, count = len(op.input), math.prod(op.input)
        axes = {2: "bf", 3: "bfx", 4: "bfyx"}[rank]
        pitches = [0] * (4 - rank) + [math.prod(op.input[axes.index(a) + 1 :]) for a in op.order]
        extents = ([1] * (4 - rank) + list(op.output_shape))[1:]
        magics = [api.ceil_div(2**32, extent) % 2**32 for extent in extents]
        sizes = map(np.int32, (count, *pitches, *extents))
        arguments = ("input", "output", *sizes, *map(np.uint32, magics))
        step = api.Step("permute", (api.round_up(count, 64),), (64,), arguments=arguments)
        return api.Dispatch([step])
