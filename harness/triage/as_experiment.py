"""Turns a kernel's plan on one pattern of a case into an experiment."""

from dataclasses import replace

import numpy as np

from ...device.codegen.intrinsics import PTX_EXTENSION
from ...device.codegen.liveness import compiled_words
from ...device.plan import Plan
from ...reference.bounds.arithmetic import Arithmetic
from ...reference.data.patterns import Arrays
from ...reference.op import Op
from ...reference.tensors.dtypes import DType
from ...reference.tensors.packing import pack
from ..verdict.elements import Rounded
from ..verdict.experiment import MAY_BE_NAN, Allowed, Experiment

# The start of a word, and the extension that declares it.
_EXTENSIONS = {
    "intel_sub_group": "cl_intel_subgroups",
    "sub_group_reduce": "cl_khr_subgroups",
    "sub_group_broadcast": "cl_khr_subgroups",
    "dot_4x8packed": "cl_khr_integer_dot_product",
    "__asm__": PTX_EXTENSION,
}


def _needs(plan: Plan) -> tuple[str, ...]:
    words = {word for program in plan.programs for word in compiled_words(program.source)}
    found = {name for start, name in _EXTENSIONS.items() for w in words if w.startswith(start)}
    # Intel's extension has Khronos's functions too.
    return tuple(sorted(found - {"cl_khr_subgroups"} if "cl_intel_subgroups" in found else found))


def _allowed(op: Op, inputs: Arrays, fill: int) -> dict[str, Allowed]:
    """Padding must keep the fill. What a huge case's reference passes over may be anything."""
    ends = {}
    for name, tensor in op.output_tensors.items():
        dtype = tensor.dtype.numpy
        widest = (-np.inf, np.inf) if tensor.dtype.is_float else tensor.dtype.limits
        flags = np.full(tensor.shape, MAY_BE_NAN, np.uint8)
        ends[name] = (*(np.full(tensor.shape, end, dtype) for end in widest), flags)
    for name, region, interval in op.expected(inputs):
        with np.errstate(all="ignore"):
            rounded = Rounded(interval, op.tensors[name].dtype, op)
        low, high, flags = ends[name]
        low[region], high[region], flags[region] = rounded.low, rounded.high, interval.may_be_nan
    allowed = {}
    for name, (low, high, flags) in ends.items():
        tensor = op.tensors[name]
        low, high = pack(low, tensor, fill), pack(high, tensor, fill)
        allowed[name] = Allowed(
            low,
            high,
            pack(flags, replace(tensor, dtype=DType.U8), 0) | (np.isnan(low) & np.isnan(high)),
        )
    return allowed


def as_experiment(op: Op, plan: Plan, inputs: Arrays, fill: int, rounds: int) -> Experiment:
    """`op` has the kernel's declared arithmetic."""
    return Experiment(
        plan,
        {name: pack(inputs[name], tensor, fill) for name, tensor in op.input_tensors.items()},
        _allowed(op, inputs, fill),
        fill=fill,
        rounds=rounds,
        steady=Arithmetic.UNORDERED not in op.arithmetic,
        needs=_needs(plan),
    )
