"""Products with the weights of each token's chosen experts."""

from clverify.harness import api

from .products import Product
from .wrapper import CONTIGUOUS, ROWS, Launch, key


class Experts(Product):
    op = api.Experts
    sources = ("weights", "input", "ids")
    # The sub-groups of 16 in a work-group, and the rows of weights that each takes.
    team = (1, 8)

    @classmethod
    def in_format(cls, form, file, inputs=CONTIGUOUS, **facts):
        example = f"input=3x256:outputs=16:experts=4:used=2:weights={form}"
        own = key(inputs, weight_formats=("same", "f16") if form == "f16" else (form,))
        flat = file.endswith("flat")
        return cls.of(f"kernel_{file}", file, example, form=form, key=own, is_flat=flat, **facts)

    def refusal(self, op):
        return None

    def stored(self, op, device):
        # The ids are the first columns of a sorted list of all the experts.
        ids = api.View((4 * op.experts, 4), device.buffer_alignment)
        return super().stored(op, device) | {"ids": ids}

    def operands(self, op, views):
        weights, tokens, *others = super().operands(op, views)
        return weights, tokens.with_unit_axis(1) if len(op.input) == 2 else tokens, *others

    def launch(self, op, device, src0, src1, ids, dst):
        sub_groups, rows = self.team
        size = api.ceil_div(op.outputs, sub_groups * rows) * 16, sub_groups, dst.rows
        arguments = self.arguments(src0, src1) | {"shmem": api.LocalMemory(64)}
        return Launch(size, (16, sub_groups, 1), arguments)


class FloatExperts(Experts):
    def launch(self, op, device, src0, src1, ids, dst):
        arguments = {"ids": ids.buffer, "ncols": src0.ne[0], "nrows": op.outputs}
        arguments["src0_f16"] = int(op.tensors["weights"].dtype == "f16")
        return Launch((api.ceil_div(op.outputs, 4) * 64, *dst.ne[1:3]), (64, 1, 1), arguments)


KERNELS = [
    FloatExperts.in_format("f16", "mul_mv_id_f32_f32", ROWS),
    Experts.in_format("q4_0", "mul_mv_id_q4_0_f32_8x_flat"),
    Experts.in_format("q8_0", "mul_mv_id_q8_0_f32", team=(2, 4)),
    Experts.in_format("q8_0", "mul_mv_id_q8_0_f32_flat", team=(2, 4)),
    Experts.in_format("mxfp4", "mul_mv_id_mxfp4_f32", team=(2, 2)),
    Experts.in_format("mxfp4", "mul_mv_id_mxfp4_f32_flat", team=(2, 2)),
]
