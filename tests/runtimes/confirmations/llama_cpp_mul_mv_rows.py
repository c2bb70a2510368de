"""These products read whole groups of rows, and so read past weights whose rows end within one.

The scales end at a page that nothing has touched, and Linux tells whether it was touched since.
"""

import ctypes
import mmap
import sys

import numpy as np
import pyopencl as cl
from llama_cpp_common import context, launch

TERMS, SPARE_PAGES = 16384, 64
OTHERS = np.zeros(1 << 20, np.uint8)
PLANES = ("q", "qs", "qh", "s", "dm", "m")


def reads_past(function, block, block_bytes, sub_groups, rows_each, rows):
    row = TERMS // block * 2
    pages = -(-rows * row // mmap.PAGESIZE)
    memory = np.frombuffer(mmap.mmap(-1, (pages + SPARE_PAGES) * mmap.PAGESIZE), np.uint8)
    scales, beyond = np.split(memory, [pages * mmap.PAGESIZE])
    given = dict.fromkeys(("src1", "src2", *(f"src0_{each}" for each in PLANES)), OTHERS)
    given["src0_d"] = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=scales[-rows * row :])
    given |= {"ne00": TERMS, "ne01": rows, "ne0": rows, "nb01": TERMS // block * block_bytes}
    given |= {"dst": np.zeros(rows, np.float32)}
    size = -(-rows // (sub_groups * rows_each)) * 16, sub_groups
    file = function.replace("mul_mat", "mul_mv").lower()
    launch(f"{file}.cl", f"kernel_{function}", size, (16, sub_groups), **given)
    touched = (ctypes.c_ubyte * SPARE_PAGES)()
    address, length = ctypes.c_void_p(beyond.ctypes.data), ctypes.c_size_t(beyond.size)
    assert not ctypes.CDLL(None).mincore(address, length, touched)
    return any(touched)


# Those that the default build launches: a block's weights and bytes, and the work-group's shape.
for kernel in (
    ("mul_mat_q4_0_f32_8x_flat", 32, 18, 1, 8),
    ("mul_mat_q4_0_f32_1d_16x_flat", 32, 18, 1, 16),
    ("mul_mv_q4_1_f32_flat", 32, 20, 1, 4),
    ("mul_mv_q5_0_f32_flat", 32, 22, 1, 4),
    ("mul_mv_q5_1_f32_flat", 32, 24, 1, 4),
    ("mul_mv_q8_0_f32_flat", 32, 34, 2, 4),
    ("mul_mv_iq4_nl_f32_flat", 32, 18, 1, 8),
    ("mul_mv_q5_K_f32_flat", 256, 176, 1, 8),
    ("mul_mv_id_q4_0_f32_8x_flat", 32, 18, 1, 8),
    ("mul_mv_id_q8_0_f32_flat", 32, 34, 2, 4),
):
    control, fault = (reads_past(*kernel, rows) for rows in (16, 17))
    print(f"{kernel[0]} reads past 17 rows: {fault}, against {control} for the control of 16")
    if control or not fault:
        sys.exit("not confirmed")
