"""A pyopencl program, whose kernel includes one of that package's headers."""

import numpy as np
import pyopencl as cl
import pyopencl.array

(platform,) = cl.get_platforms()
context = cl.Context(platform.get_devices()[:1])
queue = cl.CommandQueue(context)
numbers = cl.array.to_device(queue, np.array([1j, 2], np.complex64))
print((numbers * numbers).get().real.tolist())
