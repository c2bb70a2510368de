"""Matrix products: by rows of weights for a few tokens, and by tiles for many."""

from dataclasses import replace
from math import inf

from clverify.harness import api

from .planes import FIELDS, block_bytes, files_of, planes
from .wrapper import CONTIGUOUS, ROWS, SUB_GROUP, Launch, Wrapper, is_intel, key

# From this many tokens on, the host multiplies quantised weights by tiles.
MANY_TOKENS = 32
TILE = 64


def product_key(form, inputs):
    formats = () if form == "f32" else (form,)
    return key(inputs, "no_bias", weight_formats=formats, weights_layouts=("oi",))


class Product(Wrapper):
    op = api.FullyConnected
    sources = ("weights", "input")
    form = "f32"
    # Whether the weights come as planes.
    is_flat = False
    tokens = (1, inf)
    # The terms of a sum are a multiple of the first, and at least the second.
    terms = (1, 1)

    @classmethod
    def in_format(cls, form, function, file, sizes, inputs=CONTIGUOUS, **facts):
        example = f"{sizes}:weights={form}:bias=none"
        own = {"form": form, "key": product_key(form, inputs)}
        return cls.of(function, files_of(form, file), example, **own | facts)

    def refusal(self, op):
        if len(op.input) > 2:
            return "its input is a matrix"
        if not self.tokens[0] <= op.input[0] <= self.tokens[1]:
            return "the host sends this many tokens to another kernel"
        if op.terms % self.terms[0] or op.terms < self.terms[1]:
            return "the host sends rows of this length to another kernel"
        return None

    def stored(self, op, device):
        return super().stored(op, device) | (planes(self.form) if self.is_flat else {})

    def operands(self, op, views):
        weights, *others = super().operands(op, views)
        if self.form in FIELDS:
            ne, nb = (op.input[-1], *weights.ne[1:]), (block_bytes(self.form), *weights.nb[1:])
            weights = replace(weights, ne=ne, nb=nb, offset=0 if self.is_flat else weights.offset)
        return weights, *others

    def arguments(self, src0, src1):
        buffers = {name: name for name in planes(self.form)} if self.is_flat else {}
        return buffers | {"r2": src1.ne[2] // src0.ne[2], "r3": src1.ne[3] // src0.ne[3]}


class QuantisedRows(Product):
    tokens = (1, MANY_TOKENS - 1)
    # The sub-groups of 16 in a work-group, and the rows of weights that each takes.
    team = (1, 4)

    def launch(self, op, device, src0, src1, dst):
        sub_groups, rows = self.team
        size = api.ceil_div(src0.ne[1], sub_groups * rows) * 16, src1.ne[1] * sub_groups, 1
        arguments = self.arguments(src0, src1) | {"shmem": api.LocalMemory(64)}
        return Launch(size, (16, sub_groups, 1), arguments)


class FloatRows(Product):
    # The tokens that a work-group takes.
    block = 4

    def launch(self, op, device, src0, src1, dst):
        size = src0.ne[1] * SUB_GROUP, api.ceil_div(src1.ne[1], self.block), src1.ne[2] * src1.ne[3]
        return Launch(size, (SUB_GROUP, 1, 1), self.arguments(src0, src1))


class BatchedFloatRows(FloatRows):
    """As in attention, where heads may share their keys."""

    op = api.Gemm
    sources = ("input_1", "input")

    def refusal(self, op):
        if op.transpose != "b" or op.alpha != 1 or "bias" in op.tensors:
            return "it computes A times the transpose of B"
        return None if op.input[:-2] == op.output_shape[:-2] else "only B is broadcast"


class Tiles(Product):
    terms = (16, 16)
    tile_tokens = TILE
    items_on_intel = 128

    def launch(self, op, device, src0, src1, dst):
        (terms, rows, *_), tokens = src0.ne, src1.ne[1]
        strides = {"stride_a": terms, "stride_b": terms, "stride_d": rows}
        strides |= {"batch_stride_a": terms * rows, "batch_stride_b": terms * tokens}
        strides["batch_stride_d"] = rows * tokens
        width = self.items_on_intel if is_intel(device) else 128
        size = api.ceil_div(rows, TILE) * width, api.ceil_div(tokens, self.tile_tokens), 1
        return Launch(size, (width, 1, 1), self.arguments(src0, src1) | strides)


class PlainTiles(Product):
    tokens = (33, inf)
    terms = (1, 33)

    def launch(self, op, device, *operands):
        arguments = {"M": op.outputs, "N": op.input[0], "K": op.terms}
        for name, operand in zip("ABC", operands, strict=True):
            arguments |= {f"{name}_void": operand.buffer, f"{name}_offset": operand.offset}
        size = api.ceil_div(op.outputs, TILE) * 16, api.ceil_div(op.input[0], TILE) * 8
        return Launch(size, (16, 8), arguments)


# For each format, the team of its kernel on blocks, and of that on planes.
_TEAMS = {
    **dict.fromkeys(("q4_1", "q5_0", "q5_1", "q2_k", "iq4_xs"), ((1, 4), (1, 4))),
    **{"q8_0": ((2, 4), (2, 4)), "iq4_nl": ((1, 4), (1, 8)), "mxfp4": ((2, 2), (2, 2))},
    **{"q3_k": ((1, 2), (1, 2)), "q4_k": ((1, 4), (1, 16))},
    **{"q5_k": ((1, 4), (1, 8)), "q6_k": ((2, 1), (2, 4))},
}
# q4_0 has several kernels, each with the rows that its one sub-group takes.
_ROWS_OF_Q4_0 = {"": 4, "_v": 4, "_8x_flat": 8, "_1d_8x_flat": 8, "_1d_16x_flat": 16}
_TAKING_VIEWS = ("q8_0", "q2_k", "q3_k", "iq4_xs")
_WITH_SMALLER_GROUPS = ("q2_k", "q3_k", "q4_k", "q5_k", "iq4_xs")


def _quantised_rows():
    sizes = "input=2x768:outputs=32"
    for suffix, rows in _ROWS_OF_Q4_0.items():
        names = f"kernel_mul_mat_q4_0_f32{suffix}", f"mul_mv_q4_0_f32{suffix}"
        facts = {"team": (1, rows), "is_flat": suffix.endswith("flat")}
        yield QuantisedRows.in_format("q4_0", *names, sizes, **facts)
    for form, teams in _TEAMS.items():
        for suffix, team in zip(("", "_flat"), teams, strict=True):
            file = f"mul_mv_{form}_f32{suffix}"
            function = f"kernel_{file}".replace("_k_", "_K_")
            inputs = ROWS if form in _TAKING_VIEWS else CONTIGUOUS
            facts = {"team": team, "is_flat": bool(suffix)}
            yield QuantisedRows.in_format(form, function, file, sizes, inputs, **facts)


def _float_rows():
    for suffix, facts in {"": {}, "_1row": {"block": 1, "tokens": (1, 3)}}.items():
        names = f"kernel_mul_mat_f16_f32{suffix}", f"mul_mv_f16_f32{suffix}"
        yield FloatRows.in_format("f16", *names, "input=3x132:outputs=9", ROWS, **facts)
    for dtype in ("f32", "f16"):
        names = f"kernel_mul_mat_{dtype}_{dtype}", f"mul_mv_{dtype}_{dtype}"
        example = f"input=2x3x5x130+2x1x7x130:transpose=b:dtype={dtype}:out_dtype=f32:in_pad=1"
        own = key(ROWS, "different_types", dtypes=(dtype,), out_dtypes=("f32",))
        # Two halves are multiplied as halves.
        arithmetic = ["f16_sums"] if dtype == "f16" else []
        yield BatchedFloatRows.of(*names, example, key=own, arithmetic=arithmetic)


def _tiles():
    for form in ("f32", "f16", *FIELDS):
        file = f"mul_mm_{form}_f32_l4_lm"
        facts = {"tokens": (MANY_TOKENS if form in FIELDS else 2, inf), "is_flat": form in FIELDS}
        facts["items_on_intel"] = 64 if form in _WITH_SMALLER_GROUPS else 128
        if form != "mxfp4":
            yield Tiles.in_format(form, f"kernel_{file}", file, "input=33x256:outputs=70", **facts)
    yield PlainTiles.in_format(
        "f16",
        "mul_mat_f16_f32",
        "mul_mat_f16_f32",
        "input=33x36:outputs=70",
        name="mul_mat_f16_f32_tiled",
    )


KERNELS = [*_quantised_rows(), *_float_rows(), *_tiles()]
