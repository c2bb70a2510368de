"""Every lane of a sub-group loads before the tail is masked, so the last row reads past the
input unless its length is a multiple of the sub-group's. The result is unchanged.
"""

import math
import os

import numpy as np

from clverify.harness import api

WITNESS = "mvn:input=3x37"


class MvnSubgroupOverread(api.Kernel[api.Mvn]):
    name = "mvn_subgroup_overread"
    op = api.Mvn
    wraps = "mvn_subgroup_overread.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.F32,),
        layouts=("bf", "bfyx"),
        out_layouts=("bf", "bfyx"),
        extensions=("cl_intel_subgroups",),
        features=api.Feature.BATCHING,
    )

    def validate(self, op, device):
        if op.axis != ("f" if len(op.input) == 2 else "x"):
            return "it works along the last axis"
        if op.scale_shift == "feature":
            return "it has no scale for each feature"
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        rows = math.prod(op.input[:-1])
        is_affine = op.scale_shift == "yes"
        vectors = ("scale", "shift") if is_affine else ("input", "input")
        sizes = map(np.int32, (rows, op.input[-1], is_affine))
        arguments = ("input", *vectors, "output", *sizes, np.float32(op.epsilon))
        step = api.Step("layer_norm", (api.ceil_div(rows, 4) * 64,), (64,), arguments=arguments)
        return api.Dispatch([step])
