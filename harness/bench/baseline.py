"""The old run that a benchmark is held against."""

from collections.abc import Sequence

from ...device.plan import Plan
from ...reference.op import Op
from ..gate.matching import indexed, paired_devices, rivals
from ..gate.speed import Rules, Timed, is_same_code, may_replay
from ..results.run import Run
from ..results.run_files.reading import read_plan
from ..workers.discovery import Device


class Baseline:
    def __init__(
        self, run: Run, rules: Rules, devices: Sequence[Device], cases: Sequence[Op]
    ) -> None:
        """Refuses a run from other devices, before any time is spent."""
        self.rules = rules
        self._index = indexed(run)
        self._path = run.path
        new = {device.id: device.capabilities for device in devices}
        paired_devices(run.devices, new, rules)
        self._counterparts = {
            op.id: paired_devices({n: run.devices[n] for n in self._index[op.id]}, new, rules)
            for op in cases
        }

    def rivals(self, new: Timed) -> list[Timed]:
        """The old rows that this one could be slower than."""
        counterpart = self._counterparts[new.row.case].get(new.row.device)
        found = rivals(new, self._index[new.row.case][counterpart]) if counterpart else []
        return [old for old in found if not is_same_code(old, new, self.rules)]

    def replays(self, new: Timed, plan: Plan) -> dict[str, Plan]:
        """By digest, the plans of those rivals that can take turns with this one."""
        digests = [old.row.plan for old in self.rivals(new) if may_replay(old, new)]
        plans = {digest: read_plan(self._path, digest) for digest in digests if digest}
        return {digest: old for digest, old in plans.items() if _inputs(old) == _inputs(plan)}


def _inputs(plan: Plan) -> dict[str, int]:
    return {b.name: b.tensor.stored_bytes for b in plan.buffers if b.role == "input"}
