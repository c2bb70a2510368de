from ...reference.softmax import Softmax
from ...reference.tensor import FLOATS
from ..capabilities import Capabilities
from ..kernel import Dispatch, Kernel, Priority
from ..reduction.teams import Teams
from ..support import Feature, Key

_MOST_KEPT_VALUES = 64


class SoftmaxCooperative(Kernel[Softmax]):
    """A team of lanes shares each set, and keeps it in registers when it fits."""

    name = "softmax_cooperative"
    op = Softmax
    key = Key(dtypes=FLOATS, features=Feature.ANY_TENSOR | Feature.ACTIVATION)

    def validate(self, op: Softmax, device: Capabilities) -> str | None:
        return "a set of one class leaves nothing to share" if op.classes == 1 else None

    def priority(self, op: Softmax, device: Capabilities) -> Priority:
        return Priority.P4

    def dispatch(self, op: Softmax, device: Capabilities) -> Dispatch:
        teams = Teams.of(op, op.class_axes, device)
        keeps = teams.steps * teams.width <= _MOST_KEPT_VALUES
        return Dispatch(
            [teams.step(self.name)],
            {**teams.constants(), "KEEPS_VALUES": keeps},
            local_bytes=teams.local_bytes,
        )
