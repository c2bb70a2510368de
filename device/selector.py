"""Chooses a kernel for a case. A pure function of the case and a device's capabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from ..reference.op import Op
from .capabilities import Capabilities
from .jit import make_plan
from .kernel import Dispatch, Kernel, Priority
from .plan import Plan
from .registry import KERNELS


@dataclass(frozen=True)
class Candidate:
    """One kernel's standing on one case. Only an eligible one has a priority, dispatch and plan."""

    kernel: str
    reason: str
    selected: bool = False
    priority: Priority | None = None
    dispatch: Dispatch | None = None
    plan: Plan | None = None

    @property
    def eligible(self) -> bool:
        return self.plan is not None


def select(
    op: Op, device: Capabilities, kernels: Sequence[Kernel[Any]] = KERNELS
) -> list[Candidate]:
    """Every kernel of the op, in registration order, with why it was chosen or not."""
    candidates = [_consider(kernel, op, device) for kernel in kernels if kernel.op is type(op)]
    ranks = [(c.priority, index) for index, c in enumerate(candidates) if c.priority is not None]
    if not ranks:
        return candidates
    best, chosen = min(ranks)
    winner = candidates[chosen].kernel
    for priority, index in ranks:
        if index == chosen:
            reason = f"has the best priority ({best.name})"
        elif priority == best:
            reason = f"ties at {best.name} with {winner}, which is registered first"
        else:
            reason = f"priority {priority.name} ranks below {best.name} of {winner}"
        candidates[index] = replace(candidates[index], reason=reason, selected=index == chosen)
    return candidates


def _consider(kernel: Kernel[Any], op: Op, device: Capabilities) -> Candidate:
    if refusal := kernel.key.refusal(op, device) or kernel.validate(op, device):
        return Candidate(kernel.name, refusal)
    dispatch = kernel.dispatch(op, device)
    if refusal := _exceeded_limit(dispatch, device):
        return Candidate(kernel.name, refusal)
    return Candidate(
        kernel.name,
        "",
        priority=kernel.priority(op, device),
        dispatch=dispatch,
        plan=make_plan(kernel, op, device, dispatch),
    )


def _exceeded_limit(dispatch: Dispatch, device: Capabilities) -> str | None:
    for step in dispatch.steps:
        if prod(step.local_size) > device.max_group_size:
            return (
                f"needs work-groups of {prod(step.local_size)}, "
                f"but the device allows {device.max_group_size}"
            )
        limits = device.max_group_extents
        if any(size > most for size, most in zip(step.local_size, limits, strict=False)):
            return f"needs local size {step.local_size}, but the device allows {limits}"
    if dispatch.local_bytes > device.local_bytes:
        return (
            f"needs {dispatch.local_bytes} bytes of local memory, "
            f"but the device has {device.local_bytes}"
        )
    for name, tensor in dispatch.scratch.items():
        if tensor.stored_bytes > device.max_buffer_bytes:
            return f"its scratch buffer '{name}' is larger than the device allows"
    return None
