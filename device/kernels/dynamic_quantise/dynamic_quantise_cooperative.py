from collections.abc import Iterable
from dataclasses import dataclass

from ....reference.ops.dynamic_quantise import DynamicQuantise
from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.intrinsics import shuffles_in
from ...codegen.sizes import ceil_div, next_power_of_two, round_up
from ...codegen.strides import Strides
from ...codegen.vectors import Vectors
from ...kernel import Constants, Dispatch, Priority, Step, TunableKernel
from .dynamic_quantise_ref import DynamicQuantiseRef

# A part is worth a work-group if each lane has this many loads.
_FEWEST_LOADS = 4


@dataclass(frozen=True)
class Parts:
    """The largest work-group, and the most of them for each compute unit."""

    lanes: int
    spread: int


class DynamicQuantiseCooperative(TunableKernel[DynamicQuantise, Parts]):
    """Work-groups stream their parts in vectors twice: to find the range, and to quantise."""

    name = "dynamic_quantise_cooperative"
    op = DynamicQuantise
    key = DynamicQuantiseRef.key
    # Two elements are only the ends of their range, and would tell nothing.
    boundaries = {"input=16x{}": (64,), "input=1x3,7x3x5x9,2x3x2x4x4": ()}

    def priority(self, op: DynamicQuantise, device: Capabilities) -> Priority:
        return Priority.P4

    def variants(self, op: DynamicQuantise, device: Capabilities) -> Iterable[Parts]:
        # A CPU runs a group's items in turn, so more of them only add barriers.
        sizes = (1, 2) if device.is_cpu else (256, 512, 128)
        return [Parts(device.group_size(size), spread) for size in sizes for spread in (4, 8, 1)]

    def dispatch_variant(
        self, op: DynamicQuantise, device: Capabilities, variant: Parts
    ) -> Dispatch:
        tensors = {name.upper(): Strides.of(op.tensors[name]) for name in ("input", "output")}
        vectors = Vectors.over(op, device, **tensors)
        lanes = min(variant.lanes, next_power_of_two(vectors.count))
        share = ceil_div(vectors.count, variant.spread * device.compute_units)
        part = round_up(max(share, lanes * _FEWEST_LOADS), lanes)
        parts = ceil_div(vectors.count, part)
        constants: Constants = {
            **vectors.constants(),
            "PARTS": parts,
            "PART_SIZE": part * vectors.width,
            # For teams.h, a work-group is one team, and a range is two sets.
            "LANES": lanes,
            "TEAMS": 1,
            "SET_WIDTH": 2,
            "ACROSS_SETS": False,
            "SHUFFLES": shuffles_in(device, lanes),
        }
        steps = [Step(name, (parts * lanes,), (lanes,)) for name in ("find_ranges", self.name)]
        return Dispatch(steps, constants, {"ranges": Tensor((2 * parts,), DType.F32)}, 8 * lanes)
