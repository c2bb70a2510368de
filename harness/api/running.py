"""Selects a kernel for its result, and runs it in a worker without judging it."""

from dataclasses import dataclass

from ...device.capabilities import Capabilities
from ...device.plan import Plan
from ...device.select.selector import Candidate, Selector
from ...reference.data.patterns import Arrays
from ...reference.errors import InputError, choose
from ...reference.op import Op
from ..common.errors import NotEstablishedError
from ..engine.settings import Settings
from ..engine.sweep import open_pool
from ..workers.discovery import Device
from ..workers.messages import GIVEN_INPUTS, Job, Lost
from ..workers.parent.supervisor import Supervisor


@dataclass(frozen=True, kw_only=True)
class Selection:
    kernel: str
    variant: str
    reason: str


def ranking(op: Op, device: Capabilities, kernel: str | None) -> list[tuple[Candidate, Plan]]:
    """The eligible kernels, the selected one first; or only the one that is named."""
    names = [each.name for each in Selector().kernels_of(type(op))]
    selector = Selector(
        force=[] if kernel is None else [choose(kernel, names, f"{op.name} kernel")]
    )
    candidates = [each for each in selector.select(op, device) if kernel in (None, each.kernel)]
    if not (eligible := [(each, each.plan) for each in candidates if each.plan]):
        raise InputError("; ".join(selector.no_kernel(op, candidates).splitlines()))
    return sorted(eligible, key=lambda each: each[0].rank or 0)


def outputs_of(op: Op, inputs: Arrays, device: Device, kernel: str | None) -> Arrays:
    ranked = ranking(op, device.capabilities, kernel)

    def first_that_launches(supervisor: Supervisor, _: None) -> Arrays | str:
        refusals = []
        for candidate, plan in ranked:
            job = Job(op, (plan,), (GIVEN_INPUTS,), 0, inputs, judged=False)
            if isinstance(result := supervisor.run(job)[0], Lost):
                return f"{candidate.kernel}: {result.status}: {result.message}"
            if not (limit := result.exceeded_limit):
                return result.arrays or {}
            refusals.append(f"{candidate.kernel} {limit.text}")
        return "; ".join(refusals)

    (outputs,) = open_pool(device, Settings(), 1).map(first_that_launches, [None])
    if isinstance(outputs, str):
        raise NotEstablishedError(outputs)
    return outputs
