"""A batched f32 product with B transposed: four columns of a row for each work item, by dot.

Fault: B's matrix is the flat batch index modulo B's count of matrices. That is right unless B is
broadcast along the inner batch axis and not along the outer one.
"""

import os

import numpy as np

from clverify.harness import api

WITNESS = "gemm:input=2x3x5x16+2x1x8x16:transpose=b"


class MatmulNt(api.Kernel[api.Gemm]):
    name = "matmul_nt_v"
    op = api.Gemm
    wraps = "matmul_nt_v.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.F32,),
        layouts=("bf", "bfyx"),
        features=api.Feature.BATCHING | api.Feature.NO_BIAS,
    )

    def validate(self, op, device):
        if op.transpose != "b" or op.alpha != 1 or len(op.input_shapes) != 2:
            return "it multiplies A by a transposed B, with no alpha and no C"
        if len(op.input) > 4 or op.out_layout != op.layout:
            return "it takes up to two batch axes, and keeps the layout"
        if max(tensor.size for tensor in op.tensors.values()) > 2**30:
            return "its offsets have 32 bits"
        return None

    def dispatch(self, op, device):
        shapes = (*op.input_shapes, op.output_shape)
        a, b, out = ((1,) * (4 - len(shape)) + tuple(shape) for shape in shapes)
        count = out[0] * out[1] * out[2] * api.ceil_div(out[3], 4)
        sizes = (count, out[2], out[3], a[3], *a[:2], *b[:2])
        arguments = ("input", "input_1", "output", *map(np.int32, sizes))
        group = device.group_size(64)
        step = api.Step("matmul_nt", (api.round_up(count, group),), (group,), arguments=arguments)
        return api.Dispatch([step])
