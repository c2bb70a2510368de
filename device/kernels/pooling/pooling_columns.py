from collections.abc import Iterable
from dataclasses import dataclass
from math import gcd

from ....reference.ops.pooling import Pooling
from ...capabilities import Capabilities
from ...codegen.loop_nest import Axis, LoopNest
from ...codegen.placement import ALL_AXES, Placement
from ...codegen.sizes import ceil_div, evenly, one_item_each, widest_vector
from ...codegen.windows import windows
from ...kernel import Dispatch, Priority, TunableKernel
from .pooling_ref import WINDOW_KEY, pooling_constants

# The loops over a window's lines and columns are unrolled.
_LONGEST_SPAN = 13
_MOST_LOADS = 64
# With fewer, taller columns would leave a GPU's compute units idle.
_ITEMS_PER_UNIT = 1024


@dataclass(frozen=True)
class Column:
    rows: int


def _items(op: Pooling, device: Capabilities, rows: int) -> tuple[LoopNest, int]:
    """The work items in the output's memory order, and the features that each takes."""
    source, target = (Placement(op.tensors[name]) for name in ("input", "output"))
    most = widest_vector(op.dtype, device)
    width = gcd(op.input[1], source.vector_width("f", most), target.vector_width("f", most))
    steps = dict.fromkeys(ALL_AXES, 1) | {"f": width, "y": rows}
    items = LoopNest(
        Axis(ceil_div(target.extents[axis], steps[axis]), {axis: steps[axis]})
        for axis in target.fastest_first
    )
    return items, width


class PoolingColumns(TunableKernel[Pooling, Column]):
    """A work item makes a column of outputs for a vector of features."""

    name = "pooling_columns"
    op = Pooling
    key = WINDOW_KEY
    boundaries = {
        "input=1x16x{}x5:window=3:padding=1": (4,),
        "input=2x32x11x9:window=3x2:stride=2x3:dilation=2x1:padding=1x0x2x1:ceil=yes:mode=each": (),
        "input=1x3x130x140:window=2:stride=2": (),
        "input=1x2x{0}x{0}:window={0}:padding=1": (_LONGEST_SPAN,),
        "input=2x3x4x5x6:window=2x3x2:stride=2x1x3:padding=1": (),
    }

    def validate(self, op: Pooling, device: Capabilities) -> str | None:
        along = windows(op)
        if max(along[axis].span for axis in "yx") > _LONGEST_SPAN:
            return f"the window spans more than {_LONGEST_SPAN}"
        return None

    def priority(self, op: Pooling, device: Capabilities) -> Priority:
        return Priority.P5

    def variants(self, op: Pooling, device: Capabilities) -> Iterable[Column]:
        along, height = windows(op), Placement(op.tensors["output"]).extents["y"]

        def loads(rows: int) -> int:
            return ((rows - 1) * along["y"].stride + along["y"].span) * along["x"].taps

        heights = dict.fromkeys(evenly(height, most) for most in (4, 2, 1, 8))
        fitting = [rows for rows in heights if rows == 1 or loads(rows) <= _MOST_LOADS]
        enough = 0 if device.is_cpu else _ITEMS_PER_UNIT * device.compute_units
        return map(
            Column, sorted(fitting, key=lambda rows: -min(enough, _items(op, device, rows)[0].size))
        )

    def dispatch_variant(self, op: Pooling, device: Capabilities, variant: Column) -> Dispatch:
        items, width = _items(op, device, variant.rows)
        constants = {
            **pooling_constants(op),
            **{f"ITEM_{axis.upper()}(i)": items.expression(axis) for axis in ALL_AXES},
            "ITEMS": items.size,
            "ROWS": variant.rows,
            "WIDTH": width,
        }
        return Dispatch([one_item_each(self.name, items.size, device)], constants)
