"""Launches an unmodified kernel of the folder in MNN_KERNELS, with pyopencl and NumPy alone."""

import os
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)


def built(file, dtype, options):
    """With the types of MNN's default precision for f16, and of its highest for f32."""
    stored, suffix = ("half", "h") if dtype == np.float16 else ("float", "f")
    macros = {"FLOAT": stored, "FLOAT4": f"{stored}4", "CONVERT_FLOAT4": f"convert_{stored}4"}
    macros |= {"OUTPUT_TYPE_I4": f"{stored}4", "CONVERT_OUTPUT_I4": f"convert_{stored}4"}
    macros |= {"COMPUTE_FLOAT4": "float4", "CONVERT_COMPUTE_FLOAT4": "convert_float4"}
    macros |= dict.fromkeys(("RI_F", "RI_DATA"), f"read_image{suffix}")
    macros |= dict.fromkeys(("WI_F", "WI_DATA"), f"write_image{suffix}")
    macros |= {"MNN_SUPPORT_FP16": 1} if dtype == np.float16 else {}
    words = [*(f"-D{name}={value}" for name, value in macros.items()), "-cl-mad-enable -w", options]
    source = Path(os.environ["MNN_KERNELS"], file).read_text("utf-8")
    return cl.Program(context, source).build(" ".join(words))


def image_of(pixels):
    """From an array of rows, columns and four channels."""
    channel = cl.channel_type.HALF_FLOAT if pixels.dtype == np.float16 else cl.channel_type.FLOAT
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    form = cl.ImageFormat(cl.channel_order.RGBA, channel)
    return cl.create_image(context, flags, form, shape=pixels.shape[1::-1], hostbuf=pixels)


def pixels_of(image, dtype):
    pixels = np.empty((image.height, image.width, 4), dtype)
    cl.enqueue_copy(queue, pixels, image, origin=(0, 0), region=(image.width, image.height))
    return pixels


def confirm(holds, what):
    print(what)
    if not holds:
        sys.exit("not confirmed")
