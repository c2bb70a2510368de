"""Swaps the last two axes of i8 or u8 in tiles of 4x4, with one shuffle for each tile.

Fault: a remainder of three is stored as four bytes, the size of a uchar3. The fourth lands on the
start of the next output row, or past the end. It needs a height that is 3 modulo 4.
"""

import os

import numpy as np

from clverify.harness import api

WITNESS = "permute:input=1x1x7x9:order=bfxy:dtype=i8"


class TransposeB4(api.Kernel[api.Permute]):
    name = "transpose_b4_v"
    op = api.Permute
    wraps = "transpose_b4_v.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.I8, api.DType.U8), layouts=("bf", "bfyx"), features=api.Feature.BATCHING
    )

    def validate(self, op, device):
        if op.order != {2: "fb", 3: "bxf", 4: "bfxy"}.get(len(op.input)):
            return "it swaps the last two axes"
        if op.out_layout != op.layout:
            return "it keeps the layout"
        if op.tensors["input"].size > 2**28:
            return "its offsets have 32 bits"
        return None

    def dispatch(self, op, device):
        rows, cols = op.input[-2:]
        planes = op.tensors["input"].size // (rows * cols)
        count = planes * api.ceil_div(rows, 4) * api.ceil_div(cols, 4)
        arguments = ("input", "output", *map(np.int32, (count, rows, cols)))
        group = device.group_size(64)
        step = api.Step("transpose4", (api.round_up(count, group),), (group,), arguments=arguments)
        return api.Dispatch([step])
