"""Kernels that move elements: copies, rows of a table, joins, pads, repeats and resizes."""

from math import prod

from clverify.harness import api

from .operands import RANK
from .wrapper import (
    CONTIGUOUS,
    ROWS,
    STRIDED,
    Launch,
    Wrapper,
    group_for_each_row,
    item_for_each,
    key,
    largest_group,
    power_of_two_from,
)


class Copy(Wrapper):
    op = api.Reorder

    @classmethod
    def between(cls, source, result):
        # Its destination may be a view too, such as a part of the cache.
        features = api.Feature.ANY_TENSOR
        own = api.Key(
            dtypes=(source,), out_dtypes=(result,), layouts=STRIDED["layouts"], features=features
        )
        example = f"input=2x3x4x70:dtype={source}:out_dtype={result}:out_layout=byxf:out_pad=1"
        return cls.of(f"kernel_cpy_{source}_{result}", "cpy", example, key=own)

    def refusal(self, op):
        return None if op.mean == "none" else "it subtracts nothing"

    def launch(self, op, device, src0, dst):
        return group_for_each_row(src0, min(64, src0.ne[0]))


class GetRows(Wrapper):
    op = api.Gather
    sources = ("input", "indices")

    @classmethod
    def of_table(cls, form, dtype, inputs, formats=(), **facts):
        own = key(inputs, "axis_b", dtypes=(dtype,), weight_formats=formats)
        example = f"input=9x96:indices=5:dtype={dtype}:weights={form if formats else 'same'}"
        return cls.of(f"kernel_get_rows_{form}", "get_rows", example, key=own, **facts)

    def refusal(self, op):
        return None if (len(op.input), len(op.indices)) == (2, 1) else "it lists rows of a matrix"

    def launch(self, op, device, table, indices, dst):
        length = op.input[1]
        width = min(power_of_two_from(length), largest_group(device))
        chunks = 1 if op.weights else min(api.ceil_div(length, 4 * width), 64)
        return Launch((indices.ne[0] * width * chunks, 1, 1), (width, 1, 1), {"ne00": length})


class Concat(Wrapper):
    op = api.Concatenation
    sources = ("input", "input_1")

    def refusal(self, op):
        return None if len(op.input_shapes) == 2 else "it joins two inputs"

    def launch(self, op, device, src0, src1, dst):
        axis = op.tensors["input"].axes[::-1].index(op.axis)
        return group_for_each_row(dst, min(64, dst.ne[0]), dim=axis)


class Pad(Wrapper):
    op = api.Slice
    key = key(STRIDED, "outside_zero")

    def refusal(self, op):
        sides = op.padding.lower, op.padding.upper
        padded = tuple(map(sum, zip(op.input, *sides, strict=True)))
        is_pad = op.size == padded and not any(op.start) and min(map(min, sides)) >= 0
        return None if is_pad else "it only pads"

    def launch(self, op, device, src0, dst):
        arguments = {
            f"{side}p{axis}": amount
            for side, amounts in (("l", op.padding.lower), ("r", op.padding.upper))
            for axis, amount in enumerate((*amounts[::-1], *[0] * RANK)[:RANK])
        }
        size = api.round_up(dst.ne[0], 64), dst.ne[1], dst.ne[2] * dst.ne[3]
        return Launch(size, (64, 1, 1), arguments)


class Repeat(Wrapper):
    op = api.Slice

    def refusal(self, op):
        is_whole = not any(size % extent for size, extent in zip(op.size, op.input, strict=True))
        return None if is_whole and not op.padding and not any(op.start) else "it only repeats"

    def launch(self, op, device, src0, dst):
        return group_for_each_row(dst, 64)


class Upscale(Wrapper):
    op = api.Resize

    def refusal(self, op):
        if len(op.input) != RANK or op.scale:
            return "it is given the height and the width of its result"
        return "it rounds down" if op.mode == "nearest" and op.rounding != "floor" else None

    def launch(self, op, device, src0, dst):
        aligned = op.coordinates == "align_corners"
        arguments = {"p_src0": src0.buffer, "off_src0": src0.offset, "p_dst": dst.buffer}
        arguments |= {"off_dst": dst.offset, "pixel_offset": 0 if aligned else 0.5}
        for axis, (old, new) in enumerate(zip(src0.ne, dst.ne, strict=True)):
            corner = aligned and axis < 2 and min(old, new) > 1
            arguments |= {f"sf{axis}": (new - corner) / (old - corner), f"ne0{axis}_src": old}
            arguments |= {f"ne1{axis}": new, f"ne1{axis}_dst": new}
        return item_for_each(prod(dst.ne), 256, **arguments)


KERNELS = [
    *(Copy.between(source, result) for source in ("f32", "f16") for result in ("f32", "f16")),
    Copy.between("i32", "i32"),
    Copy.between("i32", "f32"),
    GetRows.of_table("f32", "f32", ROWS),
    GetRows.of_table("i32", "i32", ROWS),
    GetRows.of_table("f16", "f32", CONTIGUOUS, ["f16"]),
    # It takes a sixteenth of a block's scale, and 8 times the scale, in f16.
    GetRows.of_table(
        "q4_0", "f32", CONTIGUOUS, ["q4_0"], arithmetic=["f16_steps", "flush_to_zero"]
    ),
    *(
        Concat.of(
            f"kernel_concat_{size}",
            "concat",
            f"input=2x3x70+2x4x70:dtype={dtype}:in_pad=1",
            key=key(STRIDED, dtypes=(dtype,)),
            defined_by=size,
        )
        for size, dtype in {"b1": "i8", "b2": "f16", "b4": "f32", "b8": "i64"}.items()
    ),
    Pad.of("kernel_pad", "pad", "input=2x3x4x5:padding=0x1x2x3x1x0x2x1"),
    *(
        Repeat.of(
            f"kernel_repeat_{dtype}",
            "repeat",
            f"input=2x3x35:size=4x3x70:outside=wrap:dtype={dtype}",
            key=key(STRIDED, "outside_wrap", "broadcast", dtypes=(dtype,)),
            defined_by=dtype,
        )
        for dtype in ("f32", "f16", "i32")
    ),
    Upscale.of(
        "kernel_upscale",
        "upscale",
        "input=2x3x4x5:size=8x13:coordinates=asymmetric:rounding=floor",
        key=key(STRIDED, "nearest", "asymmetric"),
    ),
    Upscale.of(
        "kernel_upscale_bilinear",
        "upscale",
        "input=2x3x4x5:size=8x13:mode=linear",
        key=key(STRIDED, "linear", "half_pixel", "align_corners"),
    ),
]
