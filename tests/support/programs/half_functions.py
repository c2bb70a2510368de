"""Launches a kernel that takes the exponential of halves."""

import numpy as np
import pyopencl as cl

SOURCE = """
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void grows(global const half4* from, global half4* to) {
    to[get_global_id(0)] = exp(from[get_global_id(0)]);
}
"""
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
values = np.random.default_rng(0).standard_normal(256).astype("f2")
flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
buffers = [cl.Buffer(context, flags, hostbuf=each) for each in (values, np.zeros_like(values))]
cl.Program(context, SOURCE).build().grows(queue, (64,), (16,), *buffers)
queue.finish()
