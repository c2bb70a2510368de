"""The plans of one kernel into which its mutants are planted."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product
from threading import Lock
from typing import Any

from ...device.capabilities import Capabilities
from ...device.kernel import Kernel
from ...device.plan import Plan
from ...device.selector import Candidate, Selector
from ...reference.op import Op
from ..case_check import is_large, oclgrind_excess
from ..devices import Device
from .liveness import live_columns
from .mutants import Mutant, mutants_of

_GPU_COMPUTE_UNITS = 128
_SIMPLE_CONSTANT = re.compile(r"^#define (\w+) (\w+)$", re.MULTILINE)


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
    def _live(self) -> dict[tuple[str, int], set[int]]:
        return live_columns(self.plan)

    def compiles(self, mutant: Mutant) -> bool:
        columns = self._live.get((mutant.line.file, mutant.line.number), ())
        return any(mutant.edit.start <= column < mutant.edit.end for column in columns)


def _as_gpu(device: Capabilities) -> Capabilities:
    return replace(
        device, kind="gpu", extensions=(), compute_units=_GPU_COMPUTE_UNITS, float_vector_width=1
    )


def _traits(target: Target) -> list[tuple[str, str]]:
    """Its JIT constants, with all numbers above 1 alike."""
    constants = _SIMPLE_CONSTANT.findall(target.plan.programs[-1].source.partition("#line")[0])
    return [(name, "2" if text.isdigit() and int(text) > 1 else text) for name, text in constants]


def _varied(targets: Sequence[Target]) -> Iterator[Target]:
    """Each time, the target whose traits have been met least."""
    remaining = {target: _traits(target) for target in targets}
    novelty: dict[tuple[str, str], float] = defaultdict(lambda: 1)
    while remaining:
        best = max(remaining, key=lambda target: sum(novelty[t] for t in remaining[target]))
        for trait in remaining.pop(best):
            novelty[trait] /= 2
        yield best


def _planned(kernel: Kernel[Any], cases: Iterable[Op], device: Device) -> Iterator[Target]:
    real, selector = device.capabilities, Selector(kernels=[kernel])
    own = [op for op in cases if type(op) is kernel.op and not is_large(op)]
    if real.is_oclgrind:
        own = [op for op in own if not oclgrind_excess(op)]
    targets = []
    for op, as_gpu in product(own, (False, True) if real.is_cpu else (False,)):
        (candidate,) = selector.select(op, _as_gpu(real) if as_gpu else real)
        if candidate.plan:
            targets.append(Target(op, device, candidate, candidate.plan, as_gpu))
    yield from _varied(targets)


class Targets:
    """In a fixed order, with the most varied first. They are planned when first needed."""

    def __init__(self, kernel: Kernel[Any], cases: Iterable[Op], device: Device, most: int) -> None:
        self._remaining = islice(_planned(kernel, cases, device), most)
        self._made: list[Target] = []
        self._making = Lock()

    def __iter__(self) -> Iterator[Target]:
        index = 0
        while True:
            with self._making:
                if index == len(self._made):
                    self._made += islice(self._remaining, 1)
            if index == len(self._made):
                return
            yield self._made[index]
            index += 1

    def compiling(self, mutant: Mutant) -> Iterator[Target]:
        return (target for target in self if target.compiles(mutant))

    def mutants(self) -> list[Mutant]:
        """Every edit of the kernel's own files, whether or not any target compiles it."""
        first = next(iter(self), None)
        return list(mutants_of(first.plan)) if first else []
