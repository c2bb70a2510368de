"""The product on images reads B by 8 rows, and so past its end. OPENCV_KERNELS has the file."""

import ctypes
import mmap
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

DEPTH = 256


def multiply(rows):
    """B ends where a page begins that cannot be read."""
    context = cl.create_some_context(interactive=False)
    queue, flags = cl.CommandQueue(context), cl.mem_flags
    source = Path(os.environ["OPENCV_KERNELS"], "gemm_image.cl").read_text("utf-8")
    # Its other instances take a minute to compile.
    kept = (
        line for line in source.splitlines() if not line.startswith("GEMM_") or "1, 0, BU" in line
    )
    program = cl.Program(context, "\n".join(kept)).build("-DTYPE=1")
    pages = np.frombuffer(mmap.mmap(-1, 2 << 16), np.float32)
    b = pages[: 1 << 14][-rows * DEPTH :]
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages[1 << 14 :].ctypes.data), 1 << 16, 0)
    form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT8)
    a = cl.create_image(context, flags.READ_ONLY, form, (DEPTH, 2))
    b, c = cl.Buffer(context, flags.USE_HOST_PTR, hostbuf=b), cl.Buffer(context, 0, 1 << 14)
    sizes, factors = np.int32([0, 2, rows, rows]), np.float32([1, 0])
    arguments = a, b, *np.int32([0, DEPTH]), c, *sizes, *factors, *np.int32([DEPTH, DEPTH, 1])
    cl.Kernel(program, "gemm_32_1_NT_BUFFER_1_0_float")(queue, (16, 1), (8, 1), *arguments).wait()


if sys.argv[1:]:
    multiply(int(sys.argv[1]))
else:
    control, fault = (
        subprocess.run([sys.executable, __file__, n]).returncode for n in ("16", "10")
    )
    print(f"with 16 rows of B it exits {control}, and with 10 it exits {fault}")
    if control or fault != -signal.SIGSEGV:
        sys.exit("not confirmed")
