"""Selects a kernel for its result, and runs it in a worker without judging it."""

from dataclasses import dataclass, replace

from ...device.capabilities import Capabilities
from ...device.plan import Plan
from ...device.select.selector import Candidate, Selector
from ...reference.data.patterns import Arrays
from ...reference.errors import InputError, choose
from ...reference.op import Op
from ..common.errors import NotEstablishedError
from ..engine.pools import Pools
from ..engine.settings import Settings
from ..plugins.loaded import current_registry
from ..results.diagnosis import Diagnosis
from ..verdict.holding import holdings_of
from ..workers.messages import GIVEN_INPUTS, Job
from ..workers.parent.blame import run_job
from ..workers.parent.device import Device


@dataclass(frozen=True, kw_only=True)
class Selection:
    kernel: str
    variant: str
    reason: str


def ranking(op: Op, device: Capabilities, kernel: str | None) -> list[tuple[Candidate, Plan]]:
    """The eligible kernels, the selected one first; or only the one that is named."""
    registry = current_registry()
    names = [each.name for each in registry.kernels_of(type(op))]
    selector = Selector(
        registry=registry,
        force=[] if kernel is None else [choose(kernel, names, f"{op.name} kernel")],
    )
    candidates = [each for each in selector.select(op, device) if kernel in (None, each.kernel)]
    if not (eligible := [(each, each.plan) for each in candidates if each.plan]):
        raise InputError("; ".join(selector.no_kernel(op, candidates).splitlines()))
    return sorted(eligible, key=lambda each: each[0].rank or 0)


def outputs_of(op: Op, inputs: Arrays, device: Device, kernel: str | None) -> Arrays:
    refusals, settings = [], Settings(selector=Selector(registry=current_registry()))
    with Pools().supervisor(device, settings) as supervisor:
        for candidate, plan in ranking(op, device.capabilities, kernel):
            job = Job(op, (plan,), (GIVEN_INPUTS,), 0, inputs, timing_rounds=0, judged=False)
            job = replace(job, holdings=holdings_of(candidate))
            if isinstance(result := run_job(supervisor, job)[0], Diagnosis):
                raise NotEstablishedError(f"{candidate.kernel}: {result.status}: {result.message}")
            if not (limit := result.exceeded_limit):
                return result.arrays or {}
            refusals.append(f"{candidate.kernel} {limit.text}")
    raise NotEstablishedError("; ".join(refusals))
