"""Chooses a real kernel and a case for it, and has the ordinary verdict judge a rewrite of it."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from random import Random

from ...device.capabilities import Capabilities
from ...device.plan import Plan
from ...device.select.registry import Registry
from ...device.select.selector import Candidate
from ...reference.op import Op
from ..cases.fuzzed import Fuzzed
from ..cases.overrides import Overrides
from ..cases.sources import gather
from ..cases.suites.random_cases import random_case
from ..engine.checking import CaseCheck, Checked, simulated_work
from ..engine.pools import Pools
from ..engine.settings import Settings
from ..results.diagnosis import Diagnosis
from ..results.rows import Row
from ..results.statuses import FAILURES, Status
from ..triage.as_experiment import as_experiment
from ..verdict.experiment import Experiment
from ..workers.messages import POISONS, diagnosis_of
from ..workers.parent.supervisor import Supervisor
from .confirming import confirmation
from .rewriting import rewritten

_MOST_DRAWS = 200
# So that Oclgrind can confirm a failure in seconds.
_MOST_WORK = 300_000


@dataclass(frozen=True)
class Rewrite:
    op: Op
    original: Candidate
    plan: Plan
    changes: list[str]

    def __str__(self) -> str:
        variant = f" ({self.original.variant})" if self.original.variant else ""
        changes = ", ".join(self.changes) or "one more argument"
        return f"{self.original.kernel}{variant} on {self.op.id}, with {changes}"

    def experiment(self, plan: Plan, pattern: str | None, seed: int) -> Experiment:
        op = self.op.declaring(self.original.arithmetic)
        chosen = next((each for each in op.patterns() if each.name == pattern), op.typical)
        inputs = op.generate(chosen, seed)
        return as_experiment(op, plan, inputs, POISONS[0], 1, self.original.stored)


@lru_cache(maxsize=1)
def _cases_of_plugins(registry: Registry) -> list[Op]:
    return gather(["plugins"], Overrides(), registry).cases


def rewrite_of(
    case: Fuzzed, device: Capabilities, settings: Settings, supervisor: Supervisor | None = None
) -> Rewrite | Diagnosis | None:
    """Of a plugin's kernel, if any were given.

    The supervisor's worker does the slow part, and a diagnosis says how that was lost.
    """
    rng, registry = Random(f"{case.seed} {case.number}"), settings.registry
    given = [name for names in registry.given_plugins.values() for name in names]
    for _ in range(_MOST_DRAWS):
        if given:
            op = rng.choice(_cases_of_plugins(registry))
        else:
            op = random_case(rng.choice(list(registry.ops)), rng.getrandbits(32), registry)
        names = [
            each.name for each in registry.kernels_of(type(op)) if each.name in given or not given
        ]
        if not names or simulated_work(op) > _MOST_WORK:
            continue
        variants = settings.selector.variants(op, device, rng.choice(names))
        if eligible := [(each, each.plan) for each in variants if each.plan]:
            original, plan = rng.choice(eligible)
            rewriting = partial(rewritten, rng.getrandbits(64), plan, device)
            if found := supervisor.computed(rewriting) if supervisor else rewriting():
                return found if isinstance(found, Diagnosis) else Rewrite(op, original, *found)
    return None


def _doubted(check: Checked, doubt: str) -> Row:
    return replace(
        check.row,
        status=Status.INCONCLUSIVE,
        message=f"{check.row.message}\nthe driver is not accused, since {doubt}",
        severity=None,
    )


def judged_rewrite(
    rewrite: Rewrite, seed: int, supervisor: Supervisor, pools: Pools, settings: Settings
) -> Checked:
    """If the kernel fails as it was written too, that is the failure."""
    device = supervisor.pool.device
    case = CaseCheck(rewrite.op, device, replace(settings, seed=seed, timed=False), supervisor)
    (check,) = case.run([replace(rewrite.original, plan=rewrite.plan)])
    if check.row.status not in FAILURES or check.row.fatal:
        return check
    (plain,) = case.run([rewrite.original])
    if plain.row.status in FAILURES:
        return plain.with_row(selected=False, remark="it fails without the rewrite too")
    experiment = rewrite.experiment(rewrite.plan, check.row.pattern, seed)
    found = confirmation(experiment, check.row, device, pools, settings)
    if not found.doubt and not found.is_simulated:
        unoptimised = supervisor.perform(replace(experiment, plan=rewrite.plan.unoptimised()))
        if diagnosis_of(unoptimised).status is not Status.PASS:
            found = found._replace(doubt="nothing shows that the rewrite is right")
    if found.doubt:
        return replace(check, row=_doubted(check, found.doubt))
    return check.with_row(
        selected=False, remark=f"it passes without the rewrite; {found.witnesses}"
    )
