"""Layer, RMS, L2 and group norms, alone and fused with a scale and a shift."""

from functools import partial
from math import prod

import numpy as np

from clverify.harness import api

from .own_ops import L2Norm, UnevenGroupNorm
from .wrapper import (
    CONTIGUOUS,
    ROWS,
    STRIDED,
    SUB_GROUP,
    Launch,
    Wrapper,
    group_for_each_row,
    key,
    largest_group,
    power_of_two_from,
)


def grown_group(count, device):
    return min(max(SUB_GROUP, power_of_two_from(count)), largest_group(device))


def over_rows(op, src0, width, floats, **more):
    memory = api.LocalMemory(4 * floats)
    return group_for_each_row(src0, width, eps=op.epsilon, sum=memory, sums=memory, **more)


class Norm(Wrapper):
    op = api.Mvn
    key = key(STRIDED)
    scale_shift = "no"

    def refusal(self, op):
        if op.reduced_axes != (len(op.input) - 1,) or op.scale_shift != self.scale_shift:
            return f"it normalises rows, with scale_shift={self.scale_shift}"
        return None

    def launch(self, op, device, src0, dst):
        width = min(64, power_of_two_from(src0.ne[0]))
        return over_rows(op, src0, width, width)


class NormMulAdd(Norm):
    key = key(CONTIGUOUS)
    sources = ("input", "scale", "shift")
    scale_shift = "yes"

    def refusal(self, op):
        return "its rows are of whole vectors" if op.input[-1] % 4 else super().refusal(op)

    def launch(self, op, device, *operands):
        src0, *_, dst = operands
        vectors = src0.ne[0] // 4
        width = min(grown_group(vectors, device), vectors)
        renamed = {f"nbd{axis}": stride for axis, stride in enumerate(dst.nb)}
        for name, operand in zip(("src0", "src1", "src2", "dst"), operands, strict=True):
            renamed |= {f"{name}_ptr": operand.buffer, f"{name}_offset": operand.offset}
        return over_rows(op, src0, width, 2 * api.ceil_div(width, SUB_GROUP), **renamed)


class RmsNorm(Wrapper):
    """The host sends only whole vectors of four, but the kernel has code for a tail."""

    op = api.RmsNorm
    key = key(ROWS, "no_scale")
    may_overwrite = True

    def refusal(self, op):
        return None if op.scale == "no" else "it has no scale"

    def launch(self, op, device, src0, dst):
        return over_rows(op, src0, 64, 64 // SUB_GROUP)


class RmsNormMul(Wrapper):
    op = api.RmsNorm
    key = key(ROWS)
    sources = ("input", "scale")
    may_overwrite = True

    def refusal(self, op):
        return "its rows are of whole vectors" if op.input[-1] % 4 else None

    def launch(self, op, device, src0, src1, dst):
        return over_rows(op, src0, min(grown_group(src0.ne[0], device), src0.ne[0]), SUB_GROUP)


class L2(Wrapper):
    op = L2Norm
    key = key(ROWS)

    def launch(self, op, device, src0, dst):
        width = grown_group(src0.ne[0], device)
        return over_rows(op, src0, width, width // SUB_GROUP)


class GroupNorm(Wrapper):
    op = UnevenGroupNorm
    key = key(CONTIGUOUS)

    def launch(self, op, device, src0, dst):
        size = op.group_features * prod(op.input[2:])
        arguments = {"ne": prod(op.input[1:]), "group_size": size, "eps": op.epsilon}
        return Launch((op.groups * SUB_GROUP, op.input[0]), (SUB_GROUP, 1), arguments)


def for_each_element(shape, by_feature):
    return np.broadcast_to(by_feature.reshape(-1, *[1] * (len(shape) - 2)), shape)


class GroupNormMulAdd(Wrapper):
    """It reads a scale and a shift for each element, and knows nothing of a batch."""

    op = api.Mvn
    key = api.Key(dtypes=("f32",), layouts=("bf", "bfyx"), features=["group_norm"])
    sources = ("input", "scale", "shift")

    def refusal(self, op):
        is_taken = op.axis == "fyx" and op.scale_shift == "feature"
        return None if is_taken else "it takes axis=fyx and scale_shift=feature"

    def stored(self, op, device):
        spread = api.Repacked(partial(for_each_element, op.input))
        return super().stored(op, device) | {"scale": spread, "shift": spread}

    def launch(self, op, device, *operands):
        width = min(largest_group(device), op.count)
        arguments = {"ne": prod(op.input), "group_size": op.count, "eps": op.epsilon}
        return Launch((op.groups * width,), (width,), arguments | {"offset1": 0, "offset2": 0})


KERNELS = [
    Norm.of("kernel_norm", "norm", "input=2x3x100:layout=byxf:out_layout=bfyx:in_pad=1"),
    NormMulAdd.of("kernel_norm_mul_add", "norm", "input=3x8:scale_shift=yes"),
    RmsNorm.of("kernel_rms_norm", "rms_norm", "input=2x3x512:scale=no"),
    RmsNormMul.of("kernel_rms_norm_mul", "rms_norm", "input=2x3x576:in_pad=0x1x4"),
    L2.of("kernel_l2_norm_f32", "l2_norm", "input=2x3x100:in_pad=1"),
    GroupNorm.of("kernel_group_norm", "group_norm", "input=2x6x5x5:groups=2"),
    GroupNormMulAdd.of(
        "kernel_group_norm_mul_add", "group_norm", "input=1x4x3x3:groups=2:scale_shift=feature"
    ),
]
