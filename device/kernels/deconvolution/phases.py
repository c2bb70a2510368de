"""The constants of phases.h. The first tap of a phase solves tap * dilation = phase mod stride."""

from math import gcd

from ....reference.ops.deconvolution import Deconvolution


def phase_constants(op: Deconvolution) -> dict[str, int]:
    given = zip(op.window, op.stride, op.dilation, op.padding.lower, strict=True)
    present = dict(zip(op.tensors["input"].axes[2:].upper(), given, strict=True))
    constants: dict[str, int] = {}
    for axis in "ZYX":
        taps, stride, dilation, cropped = present.get(axis, (1, 1, 1, 0))
        common = gcd(stride, dilation)
        inverse = pow(dilation // common, -1, stride // common)
        values = {
            "STRIDE": stride,
            "DILATION": dilation,
            "CROPPED": cropped,
            "FIRST_PHASE": cropped % stride,
            "COMMON_FACTOR": common,
            "TAP_STEP": stride // common,
            "INVERSE": inverse,
            # Places may lie far beyond the output; a large constant widens the indices.
            "REACH": max(taps, stride) * max(dilation, inverse),
        }
        constants |= {f"{name}_{axis}": value for name, value in values.items()}
    return constants
