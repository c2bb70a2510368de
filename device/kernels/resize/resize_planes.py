from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

from ....reference.ops.resize import Resize
from ....reference.tensors.dtypes import DATA_TYPES
from ...capabilities import Capabilities
from ...codegen.loop_nest import Axis, LoopNest
from ...codegen.placement import ALL_AXES, Placement
from ...codegen.sizes import ceil_div, one_item_each, widest_vector
from ...kernel import Dispatch, Priority, TunableKernel
from ...key import Key
from .resize_ref import ANY_FILTER, SPATIAL_LAYOUTS
from .sampling import sampling_constants, tap_counts

# An item keeps a weight and an offset for each tap in private memory.
_MOST_TAPS = 16
_PLANES = (8, 4, 16, 2, 1)
# With fewer for each compute unit, a GPU cannot hide the wait for memory.
_LEAST_GPU_ITEMS = 2048


@dataclass(frozen=True)
class Share:
    """The features, or vectors of them, that one item makes."""

    planes: int


def _vectors(op: Resize, device: Capabilities) -> tuple[str, int]:
    """Their axis and their width."""
    source, output = Placement(op.tensors["input"]), Placement(op.tensors["output"])
    most = widest_vector(op.out_dtype, device)
    along_f = min(_width(at, "f", min(most, 16 if device.is_cpu else 8)) for at in (source, output))
    # Along x every lane has taps of its own.
    return ("f", along_f) if along_f > 1 else ("x", _width(output, "x", 8 if device.is_cpu else 4))


def _width(at: Placement, axis: str, most: int) -> int:
    width = at.vector_width(axis, most)
    return min(width, at.extents[axis] & -at.extents[axis])


class ResizePlanes(TunableKernel[Resize, Share]):
    """A work item finds the taps of a vector of outputs once, for several features."""

    name = "resize_planes"
    op = Resize
    key = Key(dtypes=DATA_TYPES, layouts=SPATIAL_LAYOUTS, features=ANY_FILTER)
    boundaries = {
        "input=2x19x5x6:size=7x16:mode=linear,cubic": (),
        "input=2x144x3x3:size=4x5:mode=linear:layout=byxf": (),
        "input=2x3x5x6x7:size=3x9x8:mode=cubic:exclude_outside=yes": (),
        # Sizes that the scale does not give exactly, and an axis of one output.
        "input=1x2x3x11x9:scale=0.4x0.6x1.4:mode=linear:antialias=yes"
        ":coordinates=half_pixel_symmetric,pytorch_half_pixel": (),
        "input=2x4x6x7:size=9x16:mode=cubic:coordinates=tf_crop_and_resize:roi=1.2x-0.3x-0.2x1.1"
        ":extrapolation=3": (),
    }

    def validate(self, op: Resize, device: Capabilities) -> str | None:
        if (taps := max(tap_counts(op))) > _MOST_TAPS:
            return f"its filter has {taps} taps along an axis, and {_MOST_TAPS} fit in registers"
        return None

    def priority(self, op: Resize, device: Capabilities) -> Priority:
        return Priority.P6

    def variants(self, op: Resize, device: Capabilities) -> Iterable[Share]:
        vectors = prod(op.output_shape) // _vectors(op, device)[1]
        least = 0 if device.is_cpu else _LEAST_GPU_ITEMS * device.compute_units
        return map(Share, sorted(_PLANES, key=lambda n: max(0, least - vectors // n)))

    def dispatch_variant(self, op: Resize, device: Capabilities, variant: Share) -> Dispatch:
        source, output = Placement(op.tensors["input"]), Placement(op.tensors["output"])
        along, width = _vectors(op, device)
        steps = dict.fromkeys(ALL_AXES, 1) | {along: width}
        counts = {axis: output.extents[axis] // step for axis, step in steps.items()}
        counts["f"] = ceil_div(counts["f"], variant.planes)
        items = LoopNest(Axis(counts[axis], {axis: steps[axis]}) for axis in output.fastest_first)
        constants = {
            **sampling_constants(op),
            **{f"{axis.upper()}_OF(i)": items.expression(axis) for axis in ALL_AXES},
            **{f"PITCH_{axis.upper()}": source.pitches[axis] for axis in "zyx"},
            "ITEMS": items.size,
            "FEATURE_STEP": counts["f"] * steps["f"],
            "WIDTH": width,
            "ALONG_X": along == "x",
        }
        return Dispatch([one_item_each(self.name, items.size, device)], constants)
