"""Launches an unmodified kernel of the checkout in LLAMA_CPP, with pyopencl and NumPy alone."""

import os
import sys
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pyopencl as cl

KERNELS = Path(os.environ["LLAMA_CPP"], "ggml/src/ggml-opencl/kernels")
OPTIONS = "-cl-std=CL3.0 -cl-mad-enable -cl-unsafe-math-optimizations -cl-finite-math-only"
_SCALARS = {"int": np.int32, "ulong": np.uint64, "float": np.float32}

warnings.simplefilter("ignore", cl.CompilerWarning)
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
random = np.random.default_rng(0)


@cache
def _program(files, options):
    source = "\n".join((KERNELS / file).read_text("utf-8") for file in files.split())
    # A cached binary has lost its arguments' names.
    options = f"{OPTIONS} -cl-kernel-arg-info {options}"
    return cl.Program(context, source).build(options, cache_dir=False)


def launch(files, function, global_size, local_size, options="", **given):
    """Arrays are copied in and back. An extent that is not given is 1, and another number 0."""
    kernel = cl.Kernel(_program(files, options), function)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    arrays = {id(each): each for each in given.values() if isinstance(each, np.ndarray)}
    buffers = {key: cl.Buffer(context, flags, hostbuf=each) for key, each in arrays.items()}
    for index in range(kernel.num_args):
        name = kernel.get_arg_info(index, cl.kernel_arg_info.NAME)
        if scalar := _SCALARS.get(kernel.get_arg_info(index, cl.kernel_arg_info.TYPE_NAME)):
            is_extent = name.startswith("ne") or name in ("r2", "r3")
            kernel.set_arg(index, scalar(given.get(name, is_extent)))
        else:
            kernel.set_arg(index, buffers.get(id(given[name]), given[name]))
    cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size)
    for key, buffer in buffers.items():
        cl.enqueue_copy(queue, arrays[key], buffer)
    queue.finish()


def normal(*shape, mean=0):
    return np.float32(mean + random.standard_normal(shape))


def standardised(values):
    values = values.astype(np.float64)
    return (values - values.mean()) / np.sqrt(values.var() + 1e-5)


def error(got, expected):
    return float(np.nan_to_num(np.abs(got - expected), nan=np.inf).max())


def confirm(what, *, control, fault):
    """Exits 1 unless the error is small for the control, and large for the fault."""
    print(f"{what}: error {fault:.2g}, against {control:.2g} for the control")
    if not control < 1e-3 < 1e-2 < fault:
        sys.exit("not confirmed")
