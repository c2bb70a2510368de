from collections.abc import Iterable
from dataclasses import replace

from ....reference.ops.reduce import Reduce
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.placement import ALL_AXES
from ...codegen.strides import Strides
from ...kernel import Dispatch
from ..reduction.slices import sliced_dispatch
from ..reduction.teams import TeamKernel, Teams, TeamSizes
from .tallies import EVERY_REDUCTION, place_type, tally_constants, total_type


def _places(op: Reduce) -> Strides:
    """A member's index within its set, as if that were an offset."""
    source, pitches, pitch = Strides.of(op.tensors["input"]), dict.fromkeys(ALL_AXES, 0), 1
    for axis in reversed(op.axes):
        pitches[axis] = pitch
        pitch *= source.extents[axis]
    return replace(source, pitches=pitches, offset=0)


class ReduceCooperative(TeamKernel[Reduce]):
    """A team of lanes shares each set, or each slice of one where the sets are few."""

    name = "reduce_cooperative"
    op = Reduce
    key = EVERY_REDUCTION
    boundaries = {
        "input=3x{}": (16,),
        "input=2x6x5x8:axes=fx,y": (),
        "input=3x1500:mode=argmin": (),
        # Slices of a whole tensor, and of sets whose neighbours in memory are other sets.
        "input=3x11000:axes=all:mode=mean,argmax": (),
        "input=1100x12:axes=b:mode=sum,argmin:dtype=i64": (),
    }

    def validate(self, op: Reduce, device: Capabilities) -> str | None:
        if place_type(op).bits > total_type(op).bits:
            return "its indices are no wider than the values"
        return None

    def variants(self, op: Reduce, device: Capabilities) -> Iterable[TeamSizes]:
        # Nothing is kept for a second pass, so many loads for each lane only save barriers.
        return sorted(super().variants(op, device), key=lambda sizes: -sizes.loads)

    def dispatch_variant(self, op: Reduce, device: Capabilities, variant: TeamSizes) -> Dispatch:
        beside = {"OUTPUT": Strides.of(op.tensors["output"]).stretched()}
        if op.gives_index:
            beside["PLACE"] = _places(op)
        teams = Teams.of(op, op.axes, device, variant, **beside)
        components = ", ".join(map(str, range(teams.width // teams.set_width)))
        constants = {**tally_constants(op), "COMPONENT_PLACES": components}
        sliced = sliced_dispatch(
            teams, device, constants, summing=(self.name,), sums=("slice_totals",), last=self.name
        )
        steps, scratch = sliced.steps, {}
        if sliced.scratch:
            # One work-group joins the slices of its sets.
            steps, shape = (
                (steps[0], teams.step("join_slices")),
                sliced.scratch["slice_totals"].shape,
            )
            scratch["slice_totals"] = Tensor(shape, total_type(op))
            scratch["slice_places"] = Tensor(shape, place_type(op))
        tally_bytes = 2 * total_type(op).itemsize
        return Dispatch(steps, sliced.constants, scratch, tally_bytes * teams.lanes * teams.teams)
