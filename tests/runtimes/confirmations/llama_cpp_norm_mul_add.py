"""kernel_norm_mul_add takes the variance as mean(x²) - mean(x)², which cancels."""

import numpy as np
import pyopencl as cl
from llama_cpp_common import confirm, error, launch, normal, standardised

WIDTH = 768
row = normal(WIDTH, mean=1000)
unfused, fused, zeros = np.zeros((3, WIDTH), np.float32)
shared = {"ne00": WIDTH, "eps": 1e-5, "sum": cl.LocalMemory(256), "sums": cl.LocalMemory(48)}

launch("norm.cl", "kernel_norm", (64,), (64,), src0=row, dst=unfused, nb00=4, **shared)
tensors = {"src0_ptr": row, "src1_ptr": zeros + 1, "src2_ptr": zeros, "dst_ptr": fused}
launch(
    "norm.cl", "kernel_norm_mul_add", (192,), (192,), ne10=WIDTH, ne20=WIDTH, **tensors, **shared
)

control, fault = (error(result, standardised(row)) for result in (unfused, fused))
confirm("mean 1000 and deviation 1, fused and unfused", control=control, fault=fault)
