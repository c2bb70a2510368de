"""Which kernels a sweep runs on a case. This needs no worker."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...device.capabilities import Capabilities
from ...device.select.registry import Registry
from ...device.select.selector import Candidate
from ...reference.errors import InputError, choose
from ...reference.op import Op
from ..cases.language import alternatives
from ..cases.traces.captured import Captured
from ..cases.traces.listing import captured_kernels
from ..results.tuning_file import Lookup
from .settings import Settings


@dataclass(frozen=True)
class KernelChoice:
    op: Op
    found: Lookup = field(default_factory=Lookup)
    candidates: Sequence[Candidate] = ()
    # Those that the sweep is not told to leave out.
    named: Sequence[Candidate] = ()
    # The eligible ones, the selector's choice first.
    ranking: Sequence[Candidate] = ()
    # Those that are sure to run. Another may follow, if the choice is over a limit once built.
    first: Sequence[Candidate] = ()
    # Whether their programs are worth building ahead.
    is_batched: bool = True


def choose_kernels(op: Op, device: Capabilities, settings: Settings) -> KernelChoice:
    if isinstance(op, Captured):
        is_wanted = op.kernel in (settings.kernels or [op.kernel])
        given = (
            [Candidate(op.kernel, "was captured", rank=0, plan=op.plan_for(device))]
            if is_wanted
            else []
        )
        return KernelChoice(op, Lookup(), given, given, given, given, is_batched=False)
    tuning, selector = settings.tuning, settings.selector
    own = {kernel.name for kernel in settings.registry.kernels_of(type(op))}
    if settings.kernels and own.isdisjoint(settings.kernels):
        return KernelChoice(op)
    found = tuning.find(op, device, selector) if tuning else Lookup()
    candidates = selector.select(op, device, found.candidate)
    if (variant := settings.variant) is not None:
        candidates = [_as_variant(each, variant, op, device, settings) for each in candidates]
    named = [c for c in candidates if c.kernel in settings.kernels or not settings.kernels]
    ranking = sorted((c for c in candidates if c.rank is not None), key=lambda c: c.rank or 0)
    first = [c for c in named if (c in ranking[:1] if settings.selected_only else c.eligible)]
    return KernelChoice(op, found, candidates, named, ranking, first)


def _as_variant(
    candidate: Candidate, name: str, op: Op, device: Capabilities, settings: Settings
) -> Candidate:
    if candidate.kernel not in settings.kernels or not candidate.eligible:
        return candidate
    listed = settings.selector.variants(op, device, candidate.kernel)
    variants = {variant.variant: variant for variant in listed if variant.eligible}
    if "" in variants:
        raise InputError(f"{candidate.kernel} has no variants; leave --variant out")
    # Fields that are left out take their first values, so a name outlives the adding of a field.
    name = next((each for each in variants if set(each.split(",")) >= set(name.split(","))), name)
    chosen = variants[choose(name, variants, f"{candidate.kernel} variant")]
    return candidate if chosen.plan == candidate.plan else replace(chosen, rank=None)


def named_kernels(
    option: str, texts: Iterable[str], registry: Registry, sources: Iterable[str | Path] = ()
) -> list[str]:
    """Each text is one name, or several with commas. Traces among the sources add their own."""
    if not (typed := [name for text in texts for name in alternatives(option, text)]):
        return []
    names = [*(kernel.name for kernel in registry.kernels), *captured_kernels(sources)]
    chosen = [choose(name, dict.fromkeys(map(str.lower, names)), "kernel") for name in typed]
    return [name for each in chosen for name in dict.fromkeys(names) if name.lower() == each]
