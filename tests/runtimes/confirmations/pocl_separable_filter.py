"""PoCL 3.1 miscompiles OpenCV's separable filter, whose file is in OPENCV_FILTER."""

import os
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
from pyopencl import array

ROWS, COLUMNS = 45, 68
MACROS = {
    **{"BLK_X": 16, "BLK_Y": 8, "RADIUSX": 1, "RADIUSY": 1, "CN": 1, "BORDER_REFLECT_101": 1},
    "KERNEL_MATRIX_X": "DIG(-1.0f)DIG(0.0f)DIG(1.0f)",
    "KERNEL_MATRIX_Y": "DIG(1.0f)DIG(2.0f)DIG(1.0f)",
    **dict.fromkeys(("srcT", "srcT1", "dstT", "dstT1", "WT", "WT1"), "float"),
    **dict.fromkeys(("convertToWT", "convertToDstT"), "noconvert"),
}
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
picture = np.random.default_rng(0).integers(0, 256, (ROWS, COLUMNS)).astype(np.float32)
padded = np.pad(picture, 1, "reflect")
across = padded[:, 2:] - padded[:, :-2]
sobel = across[:-2] + 2 * across[1:-1] + across[2:]


def wrong_pixels(*options):
    program = cl.Program(context, Path(os.environ["OPENCV_FILTER"]).read_text("utf-8"))
    program.build([*options, *(f"-D{name}={value}" for name, value in MACROS.items())])
    source, result = (array.to_device(queue, picture) for _ in range(2))
    arguments = source.data, *np.int32([4 * COLUMNS, 0, 0, ROWS, COLUMNS])
    arguments += result.data, *np.int32([4 * COLUMNS, 0, ROWS, COLUMNS]), np.float32(0)
    cl.Kernel(program, "sep_filter")(queue, (80, 8), (16, 8), *arguments)
    return np.count_nonzero(result.get() != sobel)


fault, control = wrong_pixels(), wrong_pixels("-cl-opt-disable")
print(f"a Sobel filter is wrong at {fault} pixels, and unoptimised at {control}")
if control or not fault:
    sys.exit("not confirmed")
