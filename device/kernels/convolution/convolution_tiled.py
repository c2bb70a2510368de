"""Convolution as an implicit matrix product: rows are output positions, columns are filters."""

from collections.abc import Callable, Mapping

from ....reference.ops.convolution import Convolution
from ....reference.tensors.dtypes import DATA_TYPES
from ....reference.tensors.layouts import PLAIN_WEIGHTS_LAYOUTS
from ...capabilities import Capabilities
from ...codegen.loop_nest import Axis, LoopNest
from ...codegen.placement import Placement
from ...codegen.sizes import ceil_div
from ...codegen.windows import windows
from ...kernel import Priority
from ...key import Feature, Key
from ..affine.centring import affine_examples, with_affine
from ..tiles.contraction import Contraction, GemmKernel, bias_distance
from ..tiles.corrected_tiles import CorrectedTiles
from ..tiles.local_tiles import LocalTiles
from ..tiles.register_tiles import LONG_RUN, RegisterTiles

_KEY = Key(
    dtypes=DATA_TYPES,
    layouts=("bfyx", "byxf", "yxfb", "fyxb", "bfzyx", "bfyx_f16", "fs_b_yx_fsv32"),
    weights_layouts=PLAIN_WEIGHTS_LAYOUTS,
    features=Feature.ANY_CONVOLUTION,
)
_AFFINE = affine_examples("input=2x16x5x4:filters=12:window=3x2:padding=1:groups=2")
# Windows that hang over each edge by another amount, and a last block of features with spare slots.
_CORRECTED: dict[str, tuple[int, ...]] = {
    f"{case}:filters=5:affine=yes:dtype=u8:weights_zero=channel:bias=none:out_dtype=i32": ()
    for case in (
        "input=2x3x5x4x6:window=3x2x4:padding=1x1x2x2x1x3",
        "input=1x19x7x2:window=3:stride=2x1:padding=-1x2:layout=bfyx_f16",
    )
}
_EXAMPLES: dict[str, tuple[int, ...]] = {
    "input=2x35x5x4:filters=37:window=3x2:stride=1x2:dilation=2x1:padding=2x0x1x1": (),
    "input=2x4x3x4x4:filters=8:window=2:padding=0x1x1": (),
    "input=2x64x4x4:filters=128:window=1:groups=2,16": (),
    "input=1x6x25:filters=9:window=17:split=3": (),
    # With one feature, the sum runs along the window's last axis that has taps.
    "input=2x1x4x4x5:filters=3:window=3,3x3x1,3x1x1:padding=1": (),
    # Slices of long sums, in more than one group.
    "input=1x2048x2x3:filters=10:window=1:groups=2": (),
    # And with several tiles each way.
    "input=1x8192x9x8:filters=68:window=1:groups=2": (),
}


def _in_blocks(count: int, block: int | None, at: Callable[[int], Mapping[str, int]]) -> list[Axis]:
    """The axes that count features, given the targets' offsets at each. They may overshoot."""
    block = min(block or count, count)
    return [Axis(block, at(1)), Axis(ceil_div(count, block), at(block))]


class _ImplicitGemm(GemmKernel[Convolution]):
    op = Convolution
    key = with_affine(_KEY)

    def validate(self, op: Convolution, device: Capabilities) -> str | None:
        if op.parts > 1 and op.filters == op.parts:
            return "with one filter in each group, no input is shared between a tile's columns"
        for name in ("input", "output"):
            tensor = op.tensors[name]
            at = Placement(tensor)
            if block := at.block("f"):
                if at.shifts["f"] or (op.parts > 1 and tensor.shape[1] // op.parts % block):
                    return f"the {name}'s features must start a block of {block} in every group"
                # The last block is summed whole, so its spare slots must be zeros.
                if name == "input" and tensor.padding.upper[1] and tensor.shape[1] % block:
                    return "the input's last block of features ends in padding"
        return None

    def contraction(self, op: Convolution) -> Contraction:
        source, weights, output = (Placement(op.tensors[n]) for n in ("input", "weights", "output"))
        window, bias = windows(op), bias_distance(op)
        filters, features = op.filters // op.parts, weights.extents["f"]
        bounds = {
            axis.upper(): (-along.lower, source.extents[axis])
            for axis, along in window.items()
            if along.lower > 0 or along.reach(output.extents[axis]) > source.extents[axis]
        }

        def reading(axis: str, step: int) -> dict[str, int]:
            coordinate = {axis.upper(): step} if axis.upper() in bounds else {}
            return {"SOURCE": source.distance(axis, step), **coordinate}

        def position(axis: str) -> Axis:
            writing = {"OUTPUT": output.pitches[axis], "BIAS": bias(axis, 1)}
            stride = window[axis].stride if axis in window else 1
            return Axis(output.extents[axis], reading(axis, stride) | writing)

        def tap(axis: str) -> Axis:
            weighting = {"WEIGHTS": weights.pitches[axis]}
            return Axis(weights.extents[axis], reading(axis, window[axis].dilation) | weighting)

        def at_feature(n: int) -> dict[str, int]:
            return reading("f", n) | {"WEIGHTS": weights.distance("f", n), "TERM": n * overshoots}

        def at_filter(n: int) -> dict[str, int]:
            writing = {"OUTPUT": output.distance("f", n), "BIAS": bias("f", n), "FEATURE": n}
            return writing | {"WEIGHTS": weights.distance("b", n)}

        overshoots = features % min(source.block("f") or features, features) != 0
        cropped = sum(along.lower * source.pitches[axis] for axis, along in window.items())
        return Contraction(
            groups=LoopNest([Axis(op.parts, at_filter(filters) | reading("f", features))]),
            rows=LoopNest(map(position, source.in_memory_order("bzyx"))),
            columns=LoopNest(_in_blocks(filters, output.block("f"), at_filter), filters),
            # Features run fastest, so that the edges are checked once for each tap.
            depth=LoopNest(
                [*_in_blocks(features, source.block("f"), at_feature), *map(tap, "xyz")]
            ),
            source="input",
            source_origin=source.offset - cropped,
            output_origin=output.offset,
            bounds=bounds,
            terms=features,
        )


class ConvolutionLocalTiles(_ImplicitGemm, LocalTiles[Convolution]):
    name = "convolution_local_tiles"
    boundaries = (
        _EXAMPLES
        | _AFFINE
        | LocalTiles.boundaries_of("input=1x{depth}x1x{rows}:filters={columns}:window=1")
    )


class ConvolutionRegisterTiles(_ImplicitGemm, RegisterTiles[Convolution]):
    name = "convolution_register_tiles"
    boundaries = {
        **_EXAMPLES,
        **_AFFINE,
        **RegisterTiles.boundaries_of("input=1x{depth}x1x{rows}:filters={columns}:window=1"),
        # Tiles at an edge and inside, with runs of features too short to check whole, and not.
        "input=1x{}x4x15:filters=16:window=3:padding=1": (LONG_RUN,),
        # A long run that crosses an edge.
        "input=1x1x3x3x24:filters=4:window=2x2x9:padding=1x1x4": (),
        # Stores of whole vectors, and of narrower ones.
        "input=2x4x3x5:filters=12,96:window=1:groups=2:dtype=f32:layout=byxf": (),
        "input=2x4x3x5:filters=32:window=1:bias=output:dtype=f16:layout=bfyx_f16": (),
    }


class ConvolutionTensorTiles(_ImplicitGemm, CorrectedTiles[Convolution]):
    name = "convolution_tensor_tiles"
    key = with_affine(CorrectedTiles.narrowed(_KEY))
    boundaries = (
        _EXAMPLES
        | _AFFINE
        | _CORRECTED
        | CorrectedTiles.boundaries_of("input=1x{depth}x1x{rows}:filters={columns}:window=1")
    )

    def priority(self, op: Convolution, device: Capabilities) -> Priority:
        # With one feature in each group its tiles are nearly empty.
        depthwise = op.parts == op.input[1] > 1
        return max(super().priority(op, device), Priority.P3 if depthwise else Priority.P1)
