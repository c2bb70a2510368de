"""Products with M and N from 96 and K from 320 go to a tiled kernel, which unrolls K by four
and drops the remainder.
"""

import os

import numpy as np

from clverify.harness import api

WITNESS = "gemm:input=100x322+322x97"


class GemmLargePath(api.Kernel[api.Gemm]):
    name = "gemm_large_path"
    op = api.Gemm
    wraps = "gemm_large_path.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.F32,),
        layouts=("bf",),
        out_layouts=("bf",),
        features=api.Feature.BATCHING,
    )

    def validate(self, op, device):
        if len(op.input_shapes) != 2:
            return "it has no C"
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        m, n = op.output_shape
        flip_a, flip_b = op.transpose in ("a", "ab"), op.transpose in ("b", "ab")
        k = op.input[0] if flip_a else op.input[1]
        strides = (*((1, m) if flip_a else (k, 1)), *((1, k) if flip_b else (n, 1)))
        sizes = map(np.int32, (m, n, k, *strides))
        arguments = ("input", "input_1", "output", np.float32(op.alpha), *sizes)
        function, tile = ("sgemm_tiled", 4) if min(m, n) >= 96 and k >= 320 else ("sgemm_direct", 1)
        grid = tuple(api.round_up(api.ceil_div(size, tile), 8) for size in (n, m))
        return api.Dispatch([api.Step(function, grid, (8, 8), arguments=arguments)])
