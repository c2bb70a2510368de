from collections.abc import Iterable
from dataclasses import dataclass
from math import gcd, prod

from ....reference.ops.convolution import Convolution
from ....reference.tensors.dtypes import DATA_TYPES, DType
from ...capabilities import Capabilities
from ...codegen.loop_nest import Axis, LoopNest
from ...codegen.placement import Placement
from ...codegen.sizes import ceil_div, evenly, one_item_each
from ...codegen.windows import window_constants, windows
from ...kernel import Constants, Dispatch, Priority, TunableKernel
from ...key import Feature, Key
from ..affine.centring import Centring, affine_examples, with_affine

# A work item's whole patch of the input is unrolled.
_LARGEST_SPAN = 11
_LARGEST_STRIDE = 4
_TALL_PATCH = (7, 2)
_MOST_TAPS_OF_TALL_PATCH = 9
_ITEMS_PER_COMPUTE_UNIT = 200


@dataclass(frozen=True)
class Patch:
    """The outputs of one work item."""

    rows: int
    columns: int
    features: int


class ConvolutionDepthwise(Centring[Convolution], TunableKernel[Convolution, Patch]):
    """A work item makes a patch of outputs for a vector of features, reading each input once."""

    name = "convolution_depthwise"
    op = Convolution
    key = with_affine(
        Key(
            dtypes=DATA_TYPES,
            layouts=("bfyx", "byxf", "byxf_af32", "b_fs_yx_fsv4", "bfyx_f16", "fs_b_yx_fsv32"),
            weights_layouts=("yxio",),
            features=Feature.ANY_CONVOLUTION,
        )
    )
    boundaries = {
        "input=2x{0}x4x5:filters={0}:window=3:padding=1:groups={0}": (4, 16),
        "input=1x8x{0}x{0}:filters=8:window=3x2:padding=1x0x1x1:split=8": (4,),
        "input=2x20x9x8:filters=20,60:window=3:stride=2:dilation=1x2:padding=2:groups=20": (),
        "input=1x4x17x16:filters=4:window=4x3:dilation=3x4:groups=4:stride=1,3x2": (),
        "input=1x4x12x{0}:filters=4:window=2x{0}:groups=4:padding=0x1": (_LARGEST_SPAN,),
        "input=1x4x12x11:filters=4:window=2:groups=4:stride=1x{}": (_LARGEST_STRIDE,),
        **affine_examples("input=2x24x5x3:filters=24:window=3:padding=1:groups=24:layout=byxf"),
    }
    channel_width = "WIDTH"

    def validate(self, op: Convolution, device: Capabilities) -> str | None:
        if op.parts == 1 or op.parts != op.input[1]:
            return "each feature must be a group of its own"
        if any((w.taps - 1) * w.dilation >= _LARGEST_SPAN for w in windows(op).values()):
            return f"the window spans more than {_LARGEST_SPAN}"
        if max(op.stride) > _LARGEST_STRIDE:
            return f"the stride is above {_LARGEST_STRIDE}"
        return None

    def priority(self, op: Convolution, device: Capabilities) -> Priority:
        return Priority.P2

    def channel(self, op: Convolution) -> str:
        return "f"

    def variants(self, op: Convolution, device: Capabilities) -> Iterable[Patch]:
        source, output = (Placement(op.tensors[name]) for name in ("input", "output"))
        widest = 16 if device.is_cpu else 4
        if op.filters > op.parts:
            widest = 1
        width = gcd(op.filters, *(at.vector_width("f", widest) for at in (source, output)))
        # With one feature each, neighbouring items are neighbours along x and keep to a column.
        shapes = [(4, 1), (8, 1), (2, 2)] if width == 1 else [(2, 2), (2, 4), (4, 1)]
        if width > 1 and not device.is_cpu:
            # A tall patch reads least, if its loads are full-sized and enough items are left.
            items = prod(op.output_shape) // (prod(_TALL_PATCH) * width)
            suits = op.dtype is DType.F32 and prod(op.window) <= _MOST_TAPS_OF_TALL_PATCH
            suits &= items >= _ITEMS_PER_COMPUTE_UNIT * device.compute_units
            shapes.insert(0 if suits else len(shapes), _TALL_PATCH)
        for rows, columns in (*shapes, (1, 4), (4, 4), (1, 1)):
            yield Patch(
                evenly(output.extents["y"], rows), evenly(output.extents["x"], columns), width
            )

    def dispatch_variant(self, op: Convolution, device: Capabilities, variant: Patch) -> Dispatch:
        output = Placement(op.output_tensors["output"])
        block = min(output.block("f") or op.filters, op.filters)
        sizes = {"b": 1, "f": variant.features, "y": variant.rows, "x": variant.columns}
        extents = output.extents | {"f": block}
        axes = [
            Axis(ceil_div(extents[axis], sizes[axis]), {axis: sizes[axis]})
            for axis in output.in_memory_order("fyx")
        ]
        blocks = Axis(ceil_div(op.filters, block), {"f": block})
        items = LoopNest([*axes, blocks, Axis(extents["b"], {"b": 1})])
        constants: Constants = {
            **window_constants(windows(op)),
            **{f"ITEM_{axis.upper()}(i)": items.expression(axis) for axis in sizes},
            "ITEMS": items.size,
            "ROWS": variant.rows,
            "COLUMNS": variant.columns,
            "WIDTH": variant.features,
            "MULTIPLIER": op.filters // op.parts,
        }
        return Dispatch([one_item_each(self.name, items.size, device)], constants)
