"""Convolution in which each tap of a tile of positions is one box of the input."""

from ....reference.ops.convolution import Convolution
from ...capabilities import Capabilities
from ...codegen.placement import Placement
from ...codegen.sizes import round_up
from ...codegen.windows import windows
from ...kernel import Priority
from ...key import Feature, Key, Machine
from ..bulk.boxed import Boxed
from ..bulk.bulk_tiles import BulkTiles
from ..bulk.views import Dimension, View
from ..tiles.contraction import bias_distance
from ..warps.fragments import HALVES, STEP

_CASE = "input=1x{depth}x1x{rows}:filters={columns}:window=1"
# With less of each step filled by features, gathering several taps into one step is faster. With
# few filters, the loads alone decide, and any gap is too much.
_LEAST_FILL = 0.7


class ConvolutionBulkTiles(BulkTiles[Convolution]):
    name = "convolution_bulk_tiles"
    op = Convolution
    key = Key(
        dtypes=HALVES,
        layouts=("byxf",),
        weights_layouts=("oyxi",),
        features=Feature.FLOAT_LAYER | Feature.DILATION | Feature.GROUPS,
        machine=Machine.MATRIX_UNIT,
    )
    boundaries = BulkTiles.boundaries_of(_CASE) | {
        "input=2x8x5x4:filters=37:window=3x2:stride=1x2:dilation=2x1:padding=2x0x1x1": (),
        "input=3x144x13x11:filters=144:window=3:stride=2:padding=1:groups=2": (),
    }

    def priority(self, op: Convolution, device: Capabilities) -> Priority:
        features, filters = op.input[1] // op.parts, op.filters // op.parts
        least = _LEAST_FILL if filters > STEP else 1
        is_full = op.layout == "byxf" and features >= least * round_up(features, STEP)
        return max(super().priority(op, device), Priority.P1 if is_full else Priority.P3)

    def boxed(self, op: Convolution) -> Boxed:
        source, weights, output = (Placement(op.tensors[n]) for n in ("input", "weights", "output"))
        window, bias = windows(op), bias_distance(op)
        filters, features = op.filters // op.parts, weights.extents["f"]

        def along(at: Placement, axis: str, name: str = "") -> Dimension:
            return Dimension(name or axis, at.extents[axis], at.pitches[axis])

        def sliding(axis: str) -> Dimension:
            _, stride, dilation, lower, _ = window[axis]
            return Dimension(*along(source, axis)[:3], -lower, stride, f"tap {axis}", dilation)

        def in_groups(at: Placement, axis: str, name: str, count: int) -> list[Dimension]:
            pitch = at.pitches[axis]
            return [Dimension(name, count, pitch), Dimension("group", op.parts, count * pitch)]

        def view(buffer: str, at: Placement, split: list[Dimension], *middle: Dimension) -> View:
            return View(buffer, at.offset, [split[0], *middle, split[1]])

        taps = [along(weights, axis, f"tap {axis}") for axis in "xy"]
        of_filters = in_groups(weights, "b", "filter", filters)
        return Boxed(
            groups={"group": op.parts},
            rows={axis: output.extents[axis] for axis in "xyb"},
            columns={"filter": filters},
            depth={"feature": features, **{tap.name: tap.extent for tap in taps}},
            source=view(
                "input",
                source,
                in_groups(source, "f", "feature", features),
                *map(sliding, "xy"),
                along(source, "b"),
            ),
            factor=View("weights", 0, [along(weights, "f", "feature"), *of_filters, *taps]),
            result=view(
                "output",
                output,
                in_groups(output, "f", "filter", filters),
                *(along(output, axis) for axis in "xyb"),
            ),
            bias_pitches={
                **{axis: bias(axis, 1) for axis in "xyb"},
                "filter": bias("f", 1),
                "group": bias("f", filters),
            },
            scaling={},
        )
