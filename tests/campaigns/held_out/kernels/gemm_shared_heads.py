"""B's matrix is found as the flat batch index modulo B's count of matrices. That is wrong when
B is shared by the heads but not by the batch items, as in batched multi-query attention.
"""

import math
import os

import numpy as np

from clverify.harness import api

WITNESS = "gemm:input=2x4x5x32+2x1x7x32:transpose=b:dtype=f16"


class GemmSharedHeads(api.Kernel[api.Gemm]):
    name = "gemm_shared_heads"
    op = api.Gemm
    wraps = "gemm_shared_heads.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.F16,),
        layouts=("bfyx",),
        out_layouts=("bfyx",),
        features=api.Feature.BATCHING,
    )

    def validate(self, op, device):
        if len(op.input) != 4 or len(op.input_shapes) != 2 or op.transpose != "b":
            return "it multiplies 4-D queries by transposed keys"
        if op.input[3] % 8:
            return "the head size is not a multiple of 8"
        if op.input[:2] != op.output_shape[:2]:
            return "only the keys are broadcast"
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        _, heads, m, n = op.output_shape
        count = math.prod(op.output_shape)
        sizes = map(np.int32, (count, heads, m, n, op.input[3], *op.input_shapes[1][:2]))
        arguments = ("input", "input_1", "output", np.float32(op.alpha), *sizes)
        step = api.Step("mul_mat_qk", (api.round_up(count, 64),), (64,), arguments=arguments)
        return api.Dispatch([step])
