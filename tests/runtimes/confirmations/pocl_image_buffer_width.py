"""PoCL 3.1 aborts on get_image_width of an image1d_buffer_t. Run it on that driver."""

import signal
import subprocess
import sys

import numpy as np
import pyopencl as cl

KERNEL = "kernel void width(read_only %s image, global int* out) { *out = get_image_width(image); }"


def print_width(c_type):
    context = cl.create_some_context(interactive=False)
    queue, flags = cl.CommandQueue(context), cl.mem_flags.READ_WRITE
    form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
    pixels = cl.Buffer(context, flags, 5 * 16) if "buffer" in c_type else None
    image = cl.create_image(context, flags, form, shape=(5,), buffer=pixels)
    out, width = cl.Buffer(context, flags, 4), np.zeros(1, np.int32)
    cl.Program(context, KERNEL % c_type).build().width(queue, (1,), None, image, out)
    cl.enqueue_copy(queue, width, out)
    print(width[0])


if sys.argv[1:]:
    print_width(sys.argv[1])
    sys.exit()
control, fault = (
    subprocess.run([sys.executable, __file__, c_type], capture_output=True, text=True, check=False)
    for c_type in ("image1d_t", "image1d_buffer_t")
)
print(f"image1d_t gives {control.stdout.strip()}; image1d_buffer_t exits with {fault.returncode}")
if control.stdout.strip() != "5" or fault.returncode != -signal.SIGABRT:
    sys.exit("not confirmed")
