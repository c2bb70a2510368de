"""The constants of phases.h."""

from math import gcd

from ....reference.ops.deconvolution import Deconvolution


def phase_constants(op: Deconvolution) -> dict[str, int]:
    given = zip(op.stride, op.dilation, op.padding.lower, strict=True)
    present = dict(zip(op.tensors["input"].axes[2:].upper(), given, strict=True))
    # Cropped places may lie far beyond the output; a large constant widens the indices.
    constants = {"REACH": max(op.stride + op.window) * max(op.dilation)}
    for axis in "ZYX":
        stride, dilation, cropped = present.get(axis, (1, 1, 0))
        constants[f"STRIDE_{axis}"], constants[f"DILATION_{axis}"] = stride, dilation
        constants[f"CROPPED_{axis}"] = cropped
        constants[f"TAP_STEP_{axis}"] = stride // gcd(stride, dilation)
    return constants
