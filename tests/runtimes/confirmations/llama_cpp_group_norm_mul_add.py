"""kernel_group_norm_mul_add sums over a sub-group only, and has a one-pass variance."""

import numpy as np
from llama_cpp_common import confirm, error, launch, normal, standardised


def error_at(size, mean):
    """One group. The host gives it a work item for each element."""
    values, zeros = normal(size, mean=mean), np.zeros(size, np.float32)
    tensors = {"src0": values, "src1": zeros + 1, "src2": zeros, "dst": zeros.copy()}
    sizes = {"ne": size, "group_size": size, "eps": 1e-5}
    launch("group_norm.cl", "kernel_group_norm_mul_add", (size,), (size,), **tensors, **sizes)
    return error(tensors["dst"], standardised(values))


confirm("groups of 64 and 32", control=error_at(32, 0), fault=error_at(64, 0))
confirm("means of 1000 and 0", control=error_at(32, 0), fault=error_at(32, 1000))
