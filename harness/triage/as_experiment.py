"""Turns a kernel's plan on one pattern of a case into an experiment."""

import numpy as np

from ...device.codegen.intrinsics import PTX_EXTENSION
from ...device.codegen.liveness import compiled_words
from ...device.plan import Plan
from ...device.storage import Stored
from ...reference.bounds.arithmetic import Arithmetic
from ...reference.data.patterns import Arrays
from ...reference.op import Op
from ...reference.tensors.packing import filled, pack
from ...reference.tensors.tensor import Array
from ..verdict.elements import Rounded
from ..verdict.experiment import Allowed, Experiment
from ..verdict.holding import Holding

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


def _allowed(op: Op, inputs: Arrays, fill: int, holding: Holding) -> dict[str, Allowed]:
    """Padding must keep the fill. What a huge case's reference passes over may be anything."""
    anything = {name: Allowed.anything(each.dtype) for name, each in op.output_tensors.items()}
    ends = {
        name: [np.full(op.tensors[name].shape, each) for each in (free.low, free.high, free.flags)]
        for name, free in anything.items()
    }
    for name, region, interval in op.expected(inputs):
        with np.errstate(all="ignore"):
            rounded = Rounded(interval, op.tensors[name].dtype, op)
        low, high, flags = ends[name]
        low[region], high[region], flags[region] = rounded.low, rounded.high, interval.may_be_nan

    def in_memory(name: str, values: Array, byte: int, free: Array) -> Array:
        tensor, gap = op.tensors[name], filled(1, values.dtype, byte)
        if (placed := holding.placed(op, name, values, gap, free)) is not None:
            return placed
        packed = pack(values, tensor, byte)
        if tensor.has_free_slots:
            packed[pack(np.ones(tensor.shape, np.uint8), tensor, 1) == 0] = free
        return packed

    allowed = {}
    for name, (low, high, flags) in ends.items():
        free = anything[name]
        low, high = in_memory(name, low, fill, free.low), in_memory(name, high, fill, free.high)
        flags = in_memory(name, flags, 0, free.flags)
        allowed[name] = Allowed(low, high, flags | (np.isnan(low) & np.isnan(high)))
    return allowed


def as_experiment(
    op: Op, plan: Plan, inputs: Arrays, fill: int, rounds: int, stored: Stored | None = None
) -> Experiment:
    """`op` has the kernel's declared arithmetic."""
    packed = {name: pack(inputs[name], tensor, fill) for name, tensor in op.input_tensors.items()}
    holding = Holding(stored)
    return Experiment(
        plan,
        holding.buffers(op, packed, fill),
        _allowed(op, inputs, fill, holding),
        fill=fill,
        rounds=rounds,
        steady=Arithmetic.UNORDERED not in op.arithmetic,
        needs=_needs(plan),
    )
