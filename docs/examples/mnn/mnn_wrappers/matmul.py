"""Matrix products on images."""

from clverify.harness import api

from .images import Pixels, blocks
from .wrapper import Launch, Wrapper, flags, key


class Matmul(Wrapper):
    op = api.Gemm
    wraps = "matmul.cl"
    key = key(layouts=("bf",))
    rank = 2
    half_arithmetic = "f16_sums"
    transpose = "none"

    def refusal(self, op):
        if op.transpose != self.transpose:
            return f"it takes transpose={self.transpose}"
        if op.alpha != 1 or op.beta != 1:
            return "it has no factors"
        is_row = op.input_shapes[2:] in ((), ((1, op.output_shape[1]),))
        return None if is_row else "its addend is one row"

    def launch(self, op, device):
        rows, columns = op.output_shape
        arguments = {
            "input_a": Pixels("input"),
            "input_b": Pixels("input_1"),
            "output_c": Pixels("output"),
            "channels": op.terms,
            "channel_blocks": blocks(op.terms),
        }
        if has_bias := "bias" in op.tensors:
            arguments["input_c"] = Pixels("bias")
        if op.is_transposed("a"):
            arguments["height"], rows = rows, blocks(rows)
        return Launch((blocks(columns), rows), arguments, flags(BIAS=has_bias))


KERNELS = (
    Matmul.of("matmul", "input=5x7+7x6+1x6"),
    Matmul.of("matmul_transA", "input=7x5+7x6:transpose=a", transpose="a"),
    Matmul.of("matmul_transB", "input=5x7+6x7:transpose=b", transpose="b"),
    Matmul.of("matmul_transA_transB", "input=7x5+6x7:transpose=ab", transpose="ab"),
)
