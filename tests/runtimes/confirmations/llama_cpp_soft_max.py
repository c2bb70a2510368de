"""The softmax kernels reduce over one sub-group, without requiring that it has all 32 items."""

import numpy as np
from llama_cpp_common import confirm, error, launch, normal


def error_of_sum(file, function, width):
    logits, result, items = normal(width), np.zeros(width, np.float32), (min(32, width),)
    # A mask and sinks are absent where they are the logits themselves.
    tensors = {"src0": logits, "src1": logits, "src2": logits, "dst": result}
    launch(file, function, items, items, ne00=width, scale=1, **tensors)
    return error(result.sum(), 1)


for file, function, short, long in (
    ("softmax_f32.cl", "kernel_soft_max", 3, 129),
    ("softmax_f16.cl", "kernel_soft_max_f16", 3, 129),
    ("softmax_4_f32.cl", "kernel_soft_max_4", 4, 128),
    ("softmax_4_f16.cl", "kernel_soft_max_4_f16", 4, 128),
):
    control, fault = (error_of_sum(file, function, width) for width in (short, long))
    confirm(f"{function}, sums of rows of {long} and {short}", control=control, fault=fault)
