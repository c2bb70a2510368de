"""The plans of one kernel into which its mutants are planted."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product
from pathlib import Path
from threading import Lock
from typing import Any

from ...device.capabilities import Capabilities
from ...device.codegen.includes import HEADERS
from ...device.codegen.liveness import live_columns
from ...device.kernel import Kernel
from ...device.plan import Plan
from ...device.select.registry import BUILT_IN, Registry
from ...device.select.selector import Candidate, Selector
from ...reference.op import Op
from ..cases.effort import is_large
from ..common.errors import NotEstablishedError
from ..engine.checking import work_excess
from ..workers.parent.device import Device
from .mutants import Mutant, mutants_of
from .variety import most_varied_first, names_behind, traits

_GPU_COMPUTE_UNITS = 128
# Those that compile a mutant are sought among this many plans.
_MOST_SEARCHED = 120


@dataclass(frozen=True, eq=False)
class Target:
    op: Op
    device: Device
    candidate: Candidate
    plan: Plan
    # It has the work sizes, and the portable code, of a GPU without extensions.
    as_gpu: bool

    def __str__(self) -> str:
        sizes = ", with a GPU's work sizes" * self.as_gpu
        return f"{self.plan.kernel} on {self.op.id}, device {self.device.id}{sizes}"

    @cached_property
    def traits(self) -> dict[str, str]:
        return traits(self.plan)

    @cached_property
    def _live(self) -> dict[tuple[str, int], set[int]]:
        return live_columns(self.plan)

    def compiles(self, mutant: Mutant) -> bool:
        columns = self._live.get((mutant.line.file, mutant.line.number), ())
        return any(mutant.edit.start <= column < mutant.edit.end for column in columns)


def _as_gpu(device: Capabilities) -> Capabilities:
    return replace(
        device, kind="gpu", extensions=(), compute_units=_GPU_COMPUTE_UNITS, float_vector_width=1
    )


def _planned(kernel: Kernel[Any], cases: Iterable[Op], device: Device) -> Iterator[Target]:
    real, selector = device.capabilities, Selector(registry=Registry([kernel]))
    own = [op for op in cases if type(op) is kernel.op and not is_large(op)]
    own = [op for op in own if not work_excess(op, device)]
    for op, as_gpu in product(own, (False, True) if real.is_cpu else (False,)):
        (candidate,) = selector.select(op, _as_gpu(real) if as_gpu else real)
        if candidate.broken and not as_gpu:
            raise NotEstablishedError(
                f"{kernel.name} {candidate.reason}, on {op.id}; mend that first"
            )
        if candidate.plan:
            yield Target(op, device, candidate, candidate.plan, as_gpu)


class Targets:
    """One kernel's plans on one device. They are made when first needed."""

    def __init__(self, kernel: Kernel[Any], cases: Iterable[Op], device: Device) -> None:
        self.device = device
        self._unmade = _planned(kernel, cases, device)
        # The common headers are no part of a user's kernel.
        is_built_in = type(kernel) in map(type, BUILT_IN.kernels)
        self._spared = (
            set() if is_built_in or kernel.wraps else {h.name for h in HEADERS.rglob("*")}
        )
        self._every: list[Target] = []
        self._varied: list[Target] = []
        self._making = Lock()

    def _make(self) -> None:
        with self._making:
            if made := list(self._unmade):
                order = most_varied_first({each: list(each.traits.items()) for each in made})
                self._every, self._varied = made, list(islice(order, _MOST_SEARCHED))

    def every(self) -> list[Target]:
        self._make()
        return self._every

    def varied(self) -> list[Target]:
        self._make()
        return self._varied

    def compiling(self, mutant: Mutant) -> Iterator[Target]:
        return (target for target in self.varied() if target.compiles(mutant))

    def mutants(self) -> list[Mutant]:
        """Every edit of the kernel's own files, whether or not any target compiles it."""
        found: dict[str, Mutant] = {}
        seen: set[Path] = set()
        for target in self.varied():
            # Some cases bring headers of their own, such as the decoder of their weights.
            headers = set(target.candidate.dispatch.headers if target.candidate.dispatch else ())
            if not found or headers - seen:
                seen |= headers
                found = {mutant.site: mutant for mutant in mutants_of(target.plan)} | found
        return [mutant for mutant in found.values() if mutant.line.file not in self._spared]


def aimed_at(mutant: Mutant, own: Plan, targets: Iterable[Target]) -> Iterator[Target]:
    """Those that compile it, the most varied first in kernel and in its line's constants."""
    names = sorted(names_behind(mutant.line.text, own))

    def relevant(target: Target) -> list[Hashable]:
        values = [(name, target.traits[name]) for name in names if name in target.traits]
        return [*values, tuple(values), target.plan.kernel]

    order = most_varied_first({target: relevant(target) for target in targets})
    return (target for target in islice(order, _MOST_SEARCHED) if target.compiles(mutant))
