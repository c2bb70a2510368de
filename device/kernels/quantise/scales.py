"""Where the scale and the zero point of each element lie."""

from collections.abc import Iterator
from typing import TypeVar

from ....reference.ops.shared.scaled_integers import ScaledIntegers
from ...capabilities import Capabilities
from ...codegen.loop_nest import Axis, LoopNest
from ...codegen.placement import ALL_AXES
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each, widest_vector
from ...codegen.strides import Strides
from ...codegen.vectors import Vectors
from ...kernel import Dispatch, Kernel, Priority
from ...key import Feature

ScaledT = TypeVar("ScaledT", bound=ScaledIntegers)

ANY_SCALES = (
    Feature.ANY_TENSOR | Feature.ACTIVATION,
    *("axis_scales", "block_scales", "zero_point", "narrow_scales"),
)


class ScaledElements(Kernel[ScaledT]):
    """One work item for each element."""

    boundaries = {
        "input=1x{}": (ITEM_GROUP_SIZE,),
        "input=3x11x2x5:axis=f:block=4": (),
        "input=2x3x4x2x3:axis=z": (),
    }

    def dispatch(self, op: ScaledT, device: Capabilities) -> Dispatch:
        index = "0" if op.axis == "none" else f"({op.axis})"
        if op.block:
            places = (f"({a}) / {op.block}" if a == op.axis else a for a in ALL_AXES)
            index = f"SCALE_AT({', '.join(places)})"
        step = one_item_each(self.name, op.tensors["output"].size, device)
        return Dispatch([step], {"SCALE_INDEX(b, f, z, y, x)": index})


def _axes(op: ScaledIntegers) -> Iterator[Axis]:
    """In the output's order. An axis with blocks becomes two: within a block, and between them."""
    source, output, scale = (Strides.of(op.tensors[n]) for n in ("input", "output", "scale"))
    for name in output.fastest_first:
        extent = output.extents[name]
        pitches = {"INPUT": source.pitches[name], "OUTPUT": output.pitches[name]}
        if op.block and name == op.axis:
            block = min(op.block, extent)
            yield Axis(block, pitches)
            extent, pitches = extent // block, {t: block * pitch for t, pitch in pitches.items()}
        yield Axis(
            extent, pitches | {"SCALE": scale.pitches[name] if op.block else int(name == op.axis)}
        )


class ScaledVectors(Kernel[ScaledT]):
    """One work item for each vector of neighbours, which have one scale or a vector of them."""

    boundaries = {
        "input=16x{}": (16,),
        "input=4x16x3x8:axis=f": (),
        "input=48x96:axis=b,f:block=16:zero_point=yes": (),
        "input=2x3x2x4x4:axis=y:block=5": (),
    }

    def validate(self, op: ScaledT, device: Capabilities) -> str | None:
        extent = Strides.of(op.tensors["input"]).extents.get(op.axis, 1)
        return "the last block is partial" if 0 < op.block < extent and extent % op.block else None

    def priority(self, op: ScaledT, device: Capabilities) -> Priority:
        return Priority.P6

    def dispatch(self, op: ScaledT, device: Capabilities) -> Dispatch:
        elements = LoopNest(_axes(op))
        most = min(widest_vector(dtype, device) for dtype in (op.dtype, op.out_dtype))
        offsets = {
            n.upper(): Strides.of(op.tensors[n]).offset for n in ("input", "output", "scale")
        }
        width = min(elements.operand_width(t, offset, [], most) for t, offset in offsets.items())
        vectors = Vectors(elements, width, tuple(offsets))
        return Dispatch([one_item_each(self.name, vectors.count, device)], vectors.constants())
