"""Average pooling sums in f16. The file is that of the folder in OPENCV_KERNELS."""

import os
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
from pyopencl import array

SIDE = 56
SOURCE = Path(os.environ["OPENCV_KERNELS"], "ocl4dnn_pooling.cl").read_text("utf-8")
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)


def mean_of_ones(dtype, c_type):
    macros = {"Dtype": c_type, "KERNEL_AVE_POOL": 1, "KERNEL_W": SIDE, "KERNEL_H": SIDE}
    macros |= {"STRIDE_W": 1, "STRIDE_H": 1} | {f"PAD_{side}": 0 for side in "LTRB"}
    program = cl.Program(context, SOURCE).build([f"-D{n}={v}" for n, v in macros.items()])
    ones, mean = (array.to_device(queue, np.ones(count, dtype)) for count in (SIDE**2, 1))
    shapes = np.int32([1, SIDE, SIDE, 1, 1])
    kernel = cl.Kernel(program, f"ave_pool_forward_{c_type}")
    kernel(queue, (1,), None, np.int32(1), ones.data, *shapes, mean.data)
    return float(mean.get()[0])


fault, control = mean_of_ones(np.float16, "half"), mean_of_ones(np.float32, "float")
print(f"the mean of {SIDE} x {SIDE} ones is {fault:.4g} in f16, and {control:.4g} in f32")
if control != 1 or abs(fault - 1) < 0.01:
    sys.exit("not confirmed")
