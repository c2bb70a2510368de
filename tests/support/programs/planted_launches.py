"""Launches each kernel of the file beside it once."""

from pathlib import Path

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, Path(__file__).with_suffix(".cl").read_text()).build("-DUNUSED=1")
random = np.random.default_rng(0)
FLAGS = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR


def buffer(values):
    return cl.Buffer(context, FLAGS, hostbuf=values)


def floats(count):
    return buffer(random.standard_normal(count, np.float32))


def image(kind="2D", shape=(8, 4), count=0):
    form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
    description = cl.ImageDescriptor()
    description.image_type = getattr(cl.mem_object_type, f"IMAGE{kind}")
    description.shape, description.array_size = shape, count
    return cl.Image(context, FLAGS, form, desc=description, hostbuf=random.random(128, np.float32))


def launch(name, items, group, *arguments):
    cl.Kernel(program, name)(queue, items, group, *arguments)
    queue.finish()


sizes = np.int32(300), np.float32(0.5)
launch("dots", (64,), (16,), floats(64 * 300), floats(300), buffer(np.zeros(64, "f4")), *sizes)
keys = np.array([3, 5], np.uint32)
launch("scrambles", (64,), None, buffer(np.arange(64, dtype="u4")), None, keys)
sampler = cl.Sampler(context, False, cl.addressing_mode.CLAMP, cl.filter_mode.NEAREST)
launch("blurs", (8, 4), None, image(), sampler, image())
launch("turns", (64,), None, floats(256))
launch("lines", (8,), None, image("1D", (8,)), image("1D_ARRAY", (8,), 4))
launch("queues", (16,), (16,), buffer(np.zeros(16, "i4")), buffer(np.zeros(1, "i4")))
# These stay within memory that the program owns.
launch("overruns", (64,), (16,), floats(1024).get_sub_region(0, 256))
launch("overreads", (64,), (16,), floats(1024).get_sub_region(0, 256), floats(64))
launch("lacks_barrier", (64,), (16,), floats(64), floats(64), cl.LocalMemory(64))
launch("loses_updates", (2048,), (1,), buffer(np.zeros(1, "i4")))
