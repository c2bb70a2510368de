"""kernel_rms_norm adds the elements after the last whole vector, and not their squares."""

import numpy as np
import pyopencl as cl
from llama_cpp_common import confirm, error, launch


def error_at(width):
    row, result = np.ones(width, np.float32), np.zeros(width, np.float32)
    row[-1] = 10
    arguments = {"ne00": width, "eps": 1e-5, "sum": cl.LocalMemory(8)}
    launch("rms_norm.cl", "kernel_rms_norm", (64,), (64,), src0=row, dst=result, **arguments)
    return error(result, row / np.sqrt(np.square(row).mean() + 1e-5))


confirm("widths 130 and 128", control=error_at(128), fault=error_at(130))
