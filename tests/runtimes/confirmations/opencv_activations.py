"""activations.cl calls std::pow, which is C++. The file is that of the folder in OPENCV_KERNELS."""

import os
import sys
from pathlib import Path

import pyopencl as cl

SOURCE = Path(os.environ["OPENCV_KERNELS"], "activations.cl").read_text("utf-8")
context = cl.create_some_context(interactive=False)


def builds(source):
    try:
        cl.Program(context, source).build("-DT=float -Dconvert_T=convert_float")
    except cl.RuntimeError:
        return False
    return True


as_it_is, mended = builds(SOURCE), builds(SOURCE.replace("std::pow", "pow"))
print(f"it builds as it is: {as_it_is}; with pow for std::pow: {mended}")
if as_it_is or not mended:
    sys.exit("not confirmed")
