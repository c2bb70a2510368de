"""Whether a device still works after a failure."""

from pathlib import Path
from threading import Lock

import numpy as np

from ...device.plan import Buffer, Launch, Plan, Program
from ...reference.tensor import DType, Tensor
from ..experiment import Allowed, Experiment
from ..rows import Row, Status
from ..summary import NotEstablishedError
from .messages import Lost

# Before each try of the pulse. A GPU's reset can take some seconds.
RECOVERY_WAITS_SECONDS = (0.0, 3.0, 12.0)
NOT_RUN = Lost(Status.INCONCLUSIVE, "not run, since the device was lost")


def was_not_run(row: Row) -> bool:
    return row.message.startswith(NOT_RUN.message)


class DeviceLostError(NotEstablishedError):
    """The device failed, and did not come back."""


def pulse() -> Experiment:
    """What any working device can do."""
    numbers = np.arange(1, 17, dtype=np.int32)
    source = Path(__file__).with_name("pulse.cl").read_text(encoding="utf-8")
    plan = Plan(
        "pulse",
        (Program(source, ()),),
        (Buffer("out", "output", Tensor(numbers.shape, DType.I32)),),
        (Launch(0, "pulse", numbers.shape, (1,), ("out",), False),),
    )
    return Experiment(plan, {}, {"out": Allowed.exactly(numbers)})


class Health:
    """What the workers of one pool know of their device."""

    def __init__(self) -> None:
        # After any failure, each new worker takes the pulse first.
        self.in_doubt = False
        # The first to fail since the last good pulse. Later failures may only follow from it.
        self.first_to_fail: Plan | None = None
        self.death: DeviceLostError | None = None
        self._lock = Lock()

    def failed(self, plan: Plan | None) -> None:
        with self._lock:
            self.in_doubt, self.first_to_fail = True, self.first_to_fail or plan

    def answered(self) -> None:
        self.first_to_fail = None

    def died(self, device: str, symptom: str) -> DeviceLostError:
        after = f" after {plan.kernel} failed" if (plan := self.first_to_fail) else ""
        self.death = self.death or DeviceLostError(
            f"{device} stays dead{after}: in {len(RECOVERY_WAITS_SECONDS)} tries it could not "
            f"run a trivial kernel ({' '.join(symptom.split())[:300]})"
        )
        return self.death
