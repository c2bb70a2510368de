"""Arithmetic on two tensors, of which the second is broadcast."""

from math import prod

from clverify.harness import api

from .wrapper import CONTIGUOUS, STRIDED, Wrapper, group_for_each_row, item_for_each, key

# The f16 sum also takes operands in f32, and is told which.
_BOTH_IN_F16 = {"type_src0": 0, "type_src1": 0}


class Binary(Wrapper):
    op = api.Eltwise
    sources = ("input", "input_1")
    may_overwrite = True
    mode = ""

    def refusal(self, op):
        if op.mode != self.mode or len(op.input_shapes) != 2:
            return f"it takes two inputs, with mode={self.mode}"
        return None if op.input == op.output_shape else "only its second input is broadcast"

    def launch(self, op, device, src0, src1, dst):
        return group_for_each_row(src0, min(64, dst.ne[0]), **_BOTH_IN_F16)


class WithOneRow(Binary):
    def refusal(self, op):
        second = op.input_shapes[1]
        is_row = prod(second) == second[-1] and second[-1] % 4 == 0
        return super().refusal(op) if is_row else "its second input is one row of whole vectors"

    def launch(self, op, device, src0, src1, dst):
        return item_for_each(prod(op.input) // 4, ne=src1.ne[0] // 4, **_BOTH_IN_F16)


KERNELS = [
    family.of(
        f"kernel_{file}{form}{suffix}",
        file,
        f"{sizes}:mode={mode}:dtype={dtype}",
        key=key(inputs, dtypes=(dtype,)),
        mode=mode,
    )
    for file, mode in {"add": "sum", "sub": "sub", "mul": "prod", "div": "div"}.items()
    for family, form, inputs, sizes in (
        (Binary, "", STRIDED, "input=2x3x70+2x1x70:in_pad=1"),
        (WithOneRow, "_row", CONTIGUOUS, "input=2x3x68+1x1x68"),
    )
    for dtype, suffix in (("f32", ""), ("f16", "_f16"))
]
