"""Verifies CLBlast's SGEMM on every data pattern, and times it beside clverify's own kernel.

    python docs/examples/clblast_gemm.py [--device ID] [CASE...]

It needs CLBlast's shared library, such as Debian's libclblast1. It exits 1 if CLBlast is wrong.
"""

import argparse
import ctypes
import sys
from ctypes.util import find_library
from functools import partial
from statistics import median
from time import perf_counter

import numpy as np
import pyopencl.array as cl_array

from clverify.harness import api

CASES = (
    "gemm:input=67x129+129x33",
    "gemm:input=129x67+33x129+67x33:transpose=ab:alpha=0.5:beta=2",
    "gemm:input=1024x1024+1024x1024",
)
ROW_MAJOR, AS_IS, TRANSPOSED = 101, 111, 112
SAMPLES = 9


def sgemm(library, queue, op, a, b, c):
    """Queue c = alpha * a * b + beta * c."""
    size, pointer, real = ctypes.c_size_t, ctypes.c_void_p, ctypes.c_float
    a_at, b_at, c_at = ((pointer(m.data.int_ptr), size(0), size(m.shape[1])) for m in (a, b, c))
    status = library.CLBlastSgemm(
        ROW_MAJOR,
        *(TRANSPOSED if op.transpose in (name, "ab") else AS_IS for name in "ab"),
        *map(size, (*c.shape, op.terms)),
        *(real(op.alpha), *a_at, *b_at),
        *(real(op.beta if "bias" in op.tensors else 0), *c_at),
        *(ctypes.byref(pointer(queue.int_ptr)), None),
    )
    if status:
        sys.exit(f"CLBlastSgemm ended with status {status}")


def on_device(queue, op, input, input_1, bias=0):
    c = np.broadcast_to(np.float32(bias), op.output_shape).copy()
    return [cl_array.to_device(queue, matrix) for matrix in (input, input_1, c)]


def clblast_product(library, queue, op, **inputs):
    a, b, c = on_device(queue, op, **inputs)
    sgemm(library, queue, op, a, b, c)
    return c.get()


def milliseconds(queue, call):
    def once():
        start = perf_counter()
        call()
        queue.finish()
        return 1000 * (perf_counter() - start)

    once()  # builds and warms up
    return median(once() for _ in range(SAMPLES))


def check(library, queue, case):
    op = api.parse_case(case)
    if not isinstance(op, api.Gemm) or len(op.input) > 2 or op.dtype != "f32":
        raise api.InputError(f"{case} is not a product of two f32 matrices")
    try:
        api.assert_correct(case, partial(clblast_product, library, queue, op))
    except AssertionError as wrong:
        print(f"FAIL {wrong}")
        return False
    inputs, ours = dict(api.inputs(case))["normal"], api.build(case, queue)
    theirs = partial(sgemm, library, queue, op, *on_device(queue, op, **inputs))
    given = ours.upload(inputs)
    times = milliseconds(queue, theirs), milliseconds(queue, partial(ours, given, ours(given)))
    print(f"pass {case}: CLBlast {times[0]:.3f} ms, {ours.kernel} {times[1]:.3f} ms")
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=CASES, metavar="CASE")
    parser.add_argument("--device", metavar="ID")
    options = parser.parse_args()
    if not (name := find_library("clblast")):
        parser.error("CLBlast is not installed; on Debian, apt install libclblast1")
    try:
        queue, library = api.open_queue(options.device), ctypes.CDLL(name)
        results = [check(library, queue, case) for case in api.case_ids(*options.cases)]
    except (api.InputError, api.NotEstablishedError) as error:
        parser.error(str(error))
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
