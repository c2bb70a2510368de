"""The last steps of the tree reduction have no barrier, as if 32 items ran in lockstep. The
tree is used only for planes of 1,024 elements or more.
"""

import math
import os

import numpy as np

from clverify.harness import api

WITNESS = "mvn:input=1x2x32x33:axis=yx"


class MvnWarpReduce(api.Kernel[api.Mvn]):
    name = "mvn_warp_reduce"
    op = api.Mvn
    wraps = "mvn_warp_reduce.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.F32,),
        layouts=("bfyx",),
        out_layouts=("bfyx",),
        features=api.Feature.BATCHING,
    )

    def validate(self, op, device):
        if len(op.input) != 4 or op.axis != "yx" or op.scale_shift != "no":
            return "it is a plain instance norm of images"
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        planes, area = math.prod(op.input[:2]), math.prod(op.input[2:])
        lanes = 128 if area >= 1024 else 1
        buffers = ("input", "output", api.LocalMemory(4 * lanes))
        arguments = (*buffers, np.int32(area), np.float32(op.epsilon))
        return api.Dispatch(
            [api.Step("instance_norm", (planes * lanes,), (lanes,), arguments=arguments)]
        )
