"""kernel_group_norm divides the sums of a short last group by the size of a whole one."""

import numpy as np
from llama_cpp_common import confirm, error, launch, normal, standardised


def error_at(channels):
    """In two groups, of which the first has three channels."""
    values, result = normal(channels, 16, mean=2), np.zeros((channels, 16), np.float32)
    arguments = {"src0": values, "dst": result, "ne": values.size, "group_size": 48, "eps": 1e-5}
    launch("group_norm.cl", "kernel_group_norm", (64,), (32,), **arguments)
    return error(result, np.concatenate([standardised(values[:3]), standardised(values[3:])]))


confirm("5 and 6 channels in 2 groups", control=error_at(6), fault=error_at(5))
