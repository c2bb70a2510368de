"""An f16 layer norm with f32 statistics: a work group for each row, eight values at a time.

Fault: the zeros that fill a row's last block are not masked after the mean is subtracted, so each
adds the squared mean to the sum of squares. It needs a ragged width and a mean away from zero.
"""

import os

import numpy as np

from clverify.harness import api

WITNESS = "mvn:input=4x21:scale_shift=yes:dtype=f16"


class LayernormH8(api.Kernel[api.Mvn]):
    name = "layernorm_h8_v"
    op = api.Mvn
    wraps = "layernorm_h8_v.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(dtypes=(api.DType.F16,), layouts=("bf", "bfyx"), features=api.Feature.BATCHING)

    def validate(self, op, device):
        if op.axis != ("f" if len(op.input) == 2 else "x") or op.out_layout != op.layout:
            return "it works along the last axis, and keeps the layout"
        if op.scale_shift == "feature":
            return "it has no scale and shift for each feature"
        if not 1e-30 <= op.epsilon <= 1e30:
            return "epsilon is too near the ends of f32"
        if device.max_group_size < 8:
            return "it needs work groups of 8"
        if op.tensors["input"].size > 2**27:
            return "its offsets and work-item ids have 32 bits"
        return None

    def dispatch(self, op, device):
        cols = op.input[-1]
        rows = op.tensors["input"].size // cols
        affine = ("scale", "shift") if op.scale_shift == "yes" else ()
        arguments = ("input", *affine, "output", np.int32(cols), np.float32(op.epsilon))
        step = api.Step("layernorm_h8", (rows * 8,), (8,), arguments=arguments)
        return api.Dispatch([step], {"AFFINE": int(bool(affine))}, local_bytes=64)
