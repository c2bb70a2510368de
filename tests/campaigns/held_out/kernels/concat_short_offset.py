"""An input's place along the axis is kept in 16 bits, so one that starts at 65,536 or later
lands on the earlier ones. Flattened detection heads are that long.
"""

import math
import os

import numpy as np

from clverify.harness import api

WITNESS = "concatenation:input=1x121296+1x45486+1x12600"


class ConcatShortOffset(api.Kernel[api.Concatenation]):
    name = "concat_short_offset"
    op = api.Concatenation
    wraps = "concat_short_offset.cl"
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
        axis = {2: "bf", 3: "bfx", 4: "bfyx"}[len(op.input)].index(op.axis)
        inner = math.prod(op.input[axis + 1 :])
        steps, start = [], 0
        for index, shape in enumerate(op.input_shapes):
            count = math.prod(shape)
            sizes = map(np.uint32, (count, inner, shape[axis], op.output_shape[axis], start))
            arguments = (f"input_{index}" if index else "input", "output", *sizes)
            steps.append(api.Step("concat", (api.round_up(count, 64),), (64,), arguments=arguments))
            start += shape[axis]
        return api.Dispatch(steps)
