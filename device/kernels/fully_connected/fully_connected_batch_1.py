from collections.abc import Iterable
from dataclasses import dataclass
from math import gcd

from ....reference.ops.fully_connected import FullyConnected
from ....reference.tensors.dtypes import DATA_TYPES
from ...capabilities import Capabilities
from ...codegen.sizes import ceil_div, next_power_of_two
from ...kernel import Dispatch, Priority, Step, TunableKernel
from ...key import Feature, Key
from ..affine.centring import Centring, affine_examples, with_affine

_LOADS_PER_LANE = 4


@dataclass(frozen=True)
class Split:
    """The outputs of one work-group, and its size."""

    outputs: int
    lanes: int


class FullyConnectedBatch1(Centring[FullyConnected], TunableKernel[FullyConnected, Split]):
    """A work-group streams a few rows of the weights, each read once with the widest loads."""

    name = "fully_connected_batch_1"
    op = FullyConnected
    key = with_affine(
        Key(
            dtypes=DATA_TYPES,
            layouts=("bf", "bfyx", "bfzyx"),
            out_layouts=("bf", "fb"),
            weights_layouts=("oi", "oiyx", "oizyx"),
            features=Feature.ANY_LAYER & ~Feature.BATCHING,
        )
    )
    boundaries = {
        "input=1x{}:outputs=5": (16, 4096),
        "input=1x6x2x4:outputs={}": (4,),
        "input=1x3x2x2x3:outputs=6": (),
        **affine_examples("input=1x40:outputs=7"),
    }

    def validate(self, op: FullyConnected, device: Capabilities) -> str | None:
        return "the input has memory padding" if op.in_pad else None

    def priority(self, op: FullyConnected, device: Capabilities) -> Priority:
        return Priority.P2

    def channel(self, op: FullyConnected) -> str:
        return "row"

    def _width(self, op: FullyConnected, device: Capabilities) -> int:
        return gcd(op.terms, 16 if device.is_cpu else 16 // op.dtype.itemsize)

    def variants(self, op: FullyConnected, device: Capabilities) -> Iterable[Split]:
        if device.is_cpu:
            return [Split(outputs, 1) for outputs in (4, 8, 2, 1)]
        loads = op.terms // self._width(op, device)
        wanted = next_power_of_two(ceil_div(loads, _LOADS_PER_LANE))
        return [
            Split(outputs, device.group_size(min(256, max(32, lanes))))
            for outputs in (2, 4, 1, 8)
            for lanes in (wanted, wanted // 4, wanted * 4)
        ]

    def dispatch_variant(
        self, op: FullyConnected, device: Capabilities, variant: Split
    ) -> Dispatch:
        items = ceil_div(op.outputs, variant.outputs) * variant.lanes
        return Dispatch(
            [Step(self.name, (items,), (variant.lanes,))],
            {"OUTPUTS": variant.outputs, "LANES": variant.lanes, "WIDTH": self._width(op, device)},
            local_bytes=4 * variant.outputs * variant.lanes,
        )
