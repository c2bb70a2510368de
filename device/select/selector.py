"""Chooses a kernel for a case. A pure function of the case and a device's capabilities."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from inspect import getfile
from pathlib import Path
from traceback import extract_tb
from typing import Any

from ...reference.bounds.arithmetic import Arithmetic, implied_by
from ...reference.errors import InputError
from ...reference.op import Op
from ...reference.ops.fully_connected import FullyConnected
from ...reference.ops.reorder import Reorder
from ..capabilities import Capabilities
from ..codegen.limits import exceeded_limit
from ..kernel import Dispatch, Kernel, Priority
from ..plan import Plan
from ..storage import Stored
from .registry import BUILT_IN, Registry
from .reorders import adapted, plan_with_reorders, reorders, with_other_inputs


@dataclass(frozen=True)
class Candidate:
    """One kernel's standing on one case. Only an eligible one has a priority, dispatch and plan."""

    kernel: str
    reason: str = ""
    # Its place among the eligible kernels, from 0.
    rank: int | None = None
    priority: Priority | None = None
    variant: str = ""
    reorders: Mapping[str, Reorder] = field(default_factory=dict)
    dispatch: Dispatch | None = None
    plan: Plan | None = None
    arithmetic: Arithmetic = Arithmetic.STANDARD
    # Its own Python code raised an exception.
    broken: bool = False
    # It comes from a tuning file.
    tuned: bool = False

    @property
    def eligible(self) -> bool:
        return self.plan is not None

    @property
    def stored(self) -> Stored:
        return self.dispatch.stored if self.dispatch else {}

    @property
    def selected(self) -> bool:
        return self.rank == 0


def _of_device(device: Capabilities) -> Arithmetic:
    """By its profile, and by the options that the environment adds to every build."""
    implied = implied_by(each.partition("=")[2] for each in device.build_environment)
    if device.is_embedded:
        return implied | Arithmetic.EMBEDDED | Arithmetic.FLUSH_TO_ZERO
    return implied


def _raised(kernel: Kernel[Any], error: BaseException) -> str:
    frames = [f for f in extract_tb(error.__traceback__) if f.filename == getfile(type(kernel))]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"raised {type(error).__name__}: {error}{place}"


@dataclass(frozen=True, kw_only=True)
class Selector:
    registry: Registry = BUILT_IN
    # An op with a kernel named here uses the first of them that is eligible, and no other.
    force: Sequence[str] = ()
    deny: Collection[str] = ()
    reorder_weights: bool = True
    # By default only for fully connected.
    reorder_inputs: bool | None = None
    # Declared for the plugins' kernels, or for every kernel where there are none.
    arithmetic: Arithmetic = Arithmetic.STANDARD

    def __post_init__(self) -> None:
        if both := [name for name in self.force if name in self.deny]:
            raise InputError(f"{both[0]} is both forced and denied; take it out of one list")

    def implementations(self, op: type[Op]) -> set[tuple[str, str]]:
        """The implementation map: each dtype and layout that some kernel of the op reads."""
        keys = [kernel.key for kernel in self.registry.kernels_of(op)]
        return {
            (dtype, layout)
            for key in keys
            for dtype in key.dtypes
            for layout in (*key.layouts, *(key.weights_layouts if op is Reorder else ()))
        }

    def select(
        self, op: Op, device: Capabilities, preferred: Candidate | None = None
    ) -> list[Candidate]:
        """Every kernel of the op, in registration order, with why it was chosen or not.

        `preferred`, one of `variants`, goes before any priority.
        """
        candidates = [
            preferred
            if preferred and preferred.kernel == kernel.name
            else next(self._considered(kernel, op, device))
            for kernel in self.registry.kernels_of(type(op))
        ]

        def standing(candidate: Candidate) -> tuple[int, bool, int]:
            forced = self.force.index(candidate.kernel) if candidate.kernel in self.force else 0
            return forced, candidate is not preferred, candidate.priority or 0

        ranking = sorted((c for c in candidates if c.eligible), key=standing)
        ranked = {
            c.kernel: replace(c, rank=rank, reason=self._why(c, ranking[0], preferred))
            for rank, c in enumerate(ranking)
        }
        return [ranked.get(candidate.kernel, candidate) for candidate in candidates]

    def variants(
        self, op: Op, device: Capabilities, kernel: str | None = None
    ) -> Iterator[Candidate]:
        """Every eligible variant with a plan of its own, of one kernel or of all.

        A kernel whose own code raises ends with a broken candidate.
        """
        for each in self.registry.kernels_of(type(op)):
            if kernel in (None, each.name):
                plans = set()
                for candidate in self._considered(each, op, device):
                    if candidate.broken or (candidate.plan and candidate.plan not in plans):
                        plans.add(candidate.plan)
                        yield candidate

    def alike(self, candidate: Candidate, op: Op, device: Capabilities) -> Candidate | None:
        """Its kernel on another case or device, if eligible there; in its variant, if that is."""
        variants = (each for each in self.variants(op, device, candidate.kernel) if each.eligible)
        if not (default := next(variants, None)) or default.variant == candidate.variant:
            return default
        return next((each for each in variants if each.variant == candidate.variant), default)

    def no_kernel(self, op: Op, candidates: Sequence[Candidate]) -> str:
        """The error for a case that nothing survives."""
        listed = (op.dtype, op.layout) in self.implementations(type(op))
        cause = "takes this case" if listed else f"is implemented for {op.dtype} in {op.layout}"
        lines = [f"no {op.name} kernel {cause}", *(f"{c.kernel}: {c.reason}" for c in candidates)]
        return "\n".join(lines)

    def _why(self, candidate: Candidate, winner: Candidate, preferred: Candidate | None) -> str:
        mine, best = (Priority(each.priority or 0).name for each in (candidate, winner))
        if winner.kernel in self.force:
            return "is forced" if candidate is winner else f"{winner.kernel} is forced before it"
        if winner is preferred:
            return winner.reason if candidate is winner else f"{winner.kernel} {winner.reason}"
        if candidate is winner:
            return f"has the best priority ({best})"
        if mine == best:
            return f"ties at {best} with {winner.kernel}, which is registered first"
        return f"priority {mine} ranks below {best} of {winner.kernel}"

    def _considered(self, kernel: Kernel[Any], op: Op, device: Capabilities) -> Iterator[Candidate]:
        """The kernel's variants, the default first, or its refusal."""
        try:
            seen = self._excluded(kernel) or self._as_taken(kernel, op, device)
            if isinstance(seen, str):
                yield Candidate(kernel.name, seen)
                return
            if refusal := self._forbidden(reorders(op, seen, {})):
                yield Candidate(kernel.name, refusal)
                return
            priority = Priority(kernel.priority(op, device))
            for variant, dispatch in kernel.dispatches(seen, device):
                if not isinstance(dispatch, Dispatch):
                    raise TypeError(f"dispatch must return a Dispatch, and not {dispatch!r:.60}")
                plan = plan_with_reorders(kernel, op, seen, device, dispatch)
                if refusal := exceeded_limit(plan, dispatch.local_bytes, device):
                    yield Candidate(kernel.name, refusal)
                else:
                    yield Candidate(
                        kernel.name,
                        priority=priority,
                        variant=variant,
                        reorders=reorders(op, seen, dispatch.stored),
                        dispatch=dispatch,
                        plan=plan,
                        arithmetic=self._declared(kernel, seen, device),
                    )
        except (Exception, SystemExit) as error:
            # One kernel's fault must not cost the others their turn.
            yield Candidate(kernel.name, _raised(kernel, error), broken=True)

    def _declared(self, kernel: Kernel[Any], op: Op, device: Capabilities) -> Arithmetic:
        own = kernel.declared(op, device) | implied_by(kernel.build_options) | _of_device(device)
        is_meant = kernel in (self.registry.plugin_kernels or self.registry.kernels)
        return own | self.arithmetic if is_meant else own

    def _as_taken(self, kernel: Kernel[Any], op: Op, device: Capabilities) -> Op | str:
        """The case in layouts that the kernel accepts, or why it accepts none."""

        def refusal(seen: Op) -> str | None:
            reason = kernel.key.refusal(seen, device) or kernel.validate(seen, device)
            if not isinstance(reason, str | None):
                raise TypeError(f"validate must return a reason or None, and not {reason!r:.60}")
            return reason

        seen = adapted(op, kernel.key)
        if not (reason := refusal(seen)):
            return seen
        # Even where nothing may be moved, fully connected reads a layout that coincides.
        allowed = self.reorder_inputs or isinstance(op, FullyConnected)
        reasons = []
        for other in with_other_inputs(seen, kernel.key):
            if not (remaining := refusal(other)):
                return other if allowed else f"{reason}; it would take a reordered input"
            reasons.append(remaining)
        return reasons[0] if allowed and reasons else reason

    def _excluded(self, kernel: Kernel[Any]) -> str | None:
        if kernel.name in self.deny:
            return "is denied"
        names = [each.name for each in self.registry.kernels_of(kernel.op)]
        forced = [name for name in self.force if name in names]
        return f"{forced[0]} is forced" if forced and kernel.name not in forced else None

    def _forbidden(self, needed: Mapping[str, Reorder]) -> str | None:
        for name, reorder in needed.items():
            if (self.reorder_weights if name == "weights" else self.reorder_inputs) is False:
                return f"wants its {name} in {reorder.out_layout}, and that reorder is turned off"
        return None
