from ...reference.softmax import Softmax
from ...reference.tensor import FLOATS
from ..capabilities import Capabilities
from ..kernel import Dispatch
from ..reduction.teams import Crew, TeamKernel, Teams
from ..support import Feature, Key

_MOST_KEPT_VALUES = 64


class SoftmaxCooperative(TeamKernel[Softmax]):
    """A team of lanes shares each set, and keeps it in registers when it fits."""

    name = "softmax_cooperative"
    op = Softmax
    key = Key(dtypes=FLOATS, features=Feature.ANY_SOFTMAX)
    # Around the widest vector, and where a set stops fitting in the registers of a CPU and a GPU.
    boundaries = {
        "input=3x{}": (16, 2 * _MOST_KEPT_VALUES, 256 * _MOST_KEPT_VALUES),
        "input=2x5x4x8,2x3x2x3x4": (),
    }

    def validate(self, op: Softmax, device: Capabilities) -> str | None:
        return "a set of one class leaves nothing to share" if op.classes == 1 else None

    def dispatch_variant(self, op: Softmax, device: Capabilities, variant: Crew) -> Dispatch:
        teams = Teams.of(op, op.class_axes, device, variant)
        keeps = teams.steps * teams.width <= _MOST_KEPT_VALUES
        return Dispatch(
            [teams.step(self.name)],
            {**teams.constants(), "KEEPS_VALUES": keeps},
            local_bytes=teams.local_bytes,
        )
