"""A feature whose given variance is under FLT_EPSILON is taken for dead, and gets only its
shift. Its input may still differ from the mean.
"""

import math
import os

import numpy as np

from clverify.harness import api

WITNESS = "batch_norm:input=2x64x5x5:stats=given:scale_shift=yes"


class BatchNormDeadChannel(api.Kernel[api.BatchNorm]):
    name = "batch_norm_dead_channel"
    op = api.BatchNorm
    wraps = "batch_norm_dead_channel.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.F32,),
        layouts=("bf", "bfyx"),
        out_layouts=("bf", "bfyx"),
        features=api.Feature.BATCHING | api.Feature.GIVEN_STATISTICS,
    )

    def validate(self, op, device):
        if not op.scale_shift or op.inv_var or op.mean_var:
            return "it is for inference, with a scale and a shift"
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        count = math.prod(op.input)
        sizes = map(np.int32, (count, op.input[1], math.prod(op.input[2:])))
        buffers = ("input", "mean", "variance", "scale", "shift", "output")
        arguments = (*buffers, *sizes, np.float32(op.epsilon))
        step = api.Step("batch_norm", (api.round_up(count, 64),), (64,), arguments=arguments)
        return api.Dispatch([step])
