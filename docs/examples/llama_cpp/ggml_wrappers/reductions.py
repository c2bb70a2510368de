"""The sum, the mean and the place of the maximum of each row."""

from clverify.harness import api

from .wrapper import CONTIGUOUS, ROWS, Launch, Wrapper, group_for_each_row, key


class OfRows(Wrapper):
    op = api.Reduce
    vector = 1

    def refusal(self, op):
        if op.axes != op.tensors["input"].axes[-1]:
            return "it reduces rows"
        return "its rows are of whole vectors" if op.input[-1] % self.vector else None

    def launch(self, op, device, src0, dst):
        return group_for_each_row(src0, 64)


class Argmax(OfRows):
    key = key(CONTIGUOUS, "different_types", "mode_argmax", "last_ties", out_dtypes=("i32",))

    def refusal(self, op):
        return super().refusal(op) if op.ties == "last" else "as on ggml's CPU, the last tie wins"

    def launch(self, op, device, src0, dst):
        return Launch((64, api.ceil_div(src0.rows, 2), 1), (64, 1, 1), {"nrows": src0.rows})


KERNELS = [
    Argmax.of("kernel_argmax_f32_i32", "argmax", "input=3x200:mode=argmax:ties=last:out_dtype=i32"),
    *(
        OfRows.of(
            f"kernel_{file}_f32{suffix}",
            file,
            f"input=2x3x{75 * vector}:mode={mode}",
            key=key(inputs, f"mode_{mode}"),
            vector=vector,
        )
        for file, mode, inputs in (("sum_rows", "sum", CONTIGUOUS), ("mean", "mean", ROWS))
        for suffix, vector in (("", 1), ("_4", 4))
    ),
]
