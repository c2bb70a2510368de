"""What becomes of a random kernel that has failed: it is reduced, confirmed and given a cause.

A cause is a guess, made of the idioms that survive the reduction, the symptom and the compiler's
complaint. So one fault may get two names, and shards and Dask workers name their causes apart.
"""

import re
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from time import monotonic
from typing import NamedTuple

from ...device.plan import Plan
from ...device.runtime.faults import Stage
from ..engine.pools import Pools
from ..engine.settings import Settings
from ..evaluator.evaluation import Evaluation
from ..probes.corpus import Entry, corpus
from ..results.causes import Cause
from ..results.diagnosis import Diagnosis, complaint
from ..results.findings import symptom
from ..results.statuses import FAILURES, Status
from ..triage.evidence import endangers
from ..workers.messages import diagnosis_of
from ..workers.parent.supervisor import Supervisor
from .confirming import HANG_SECONDS, ROUNDS, Confirmation, confirmation, lenient
from .reduction import reduced_specimen
from .steering import Steering
from .traits import essence, traits_of

_MOST_SECONDS = 150
# For each step. An edit may turn wrong values into a hang. What is left is then given longer.
_STEP_SECONDS = 3
# With no traits to go by, a kernel is like one of the corpus only if it is nearly a copy.
_LEAST_SHARE_OF_WORDS = 0.8
_NAMES = re.compile(r"\[.*?\]|'\w+'|\S+\.cl\b\S*")
_ERROR_AT_A_LINE = re.compile(r":[0-9]+:[0-9]+: (?:fatal )?error:")
_PLACE = re.compile(r'\w+\.(?:rs|cc|cpp|c):[0-9]+|(?<=Running pass ")[^"(<]+')


class Verdict(NamedTuple):
    diagnosis: Diagnosis
    cause: Cause | None = None
    # The kernel that shows the fault best, if it was reduced.
    plan: Plan | None = None


def complaint_in(failure: Diagnosis) -> str:
    """Without the names that come from the kernel, and with the place in the compiler."""
    log = "\n".join(each.log for each in failure.faults)
    return " ".join([*(complaint(_NAMES.sub("", log)) or "").split(), *_PLACE.findall(log)[:1]])


def unconfirmed(failure: Diagnosis, doubt: str) -> Verdict:
    text = f"{failure.message}\nthe driver is not accused, since {doubt}"
    return Verdict(Diagnosis.remarking(Status.INCONCLUSIVE, text))


def _are_alike(first: Diagnosis, second: Diagnosis) -> bool:
    ways = {
        (each.status in FAILURES, symptom(each), complaint_in(each)) for each in (first, second)
    }
    return len(ways) == 1


@dataclass(frozen=True)
class Inquiry:
    supervisor: Supervisor
    pools: Pools
    settings: Settings
    steering: Steering
    # By `time.monotonic`, when any reduction must end.
    deadline: float

    def run(
        self,
        evaluation: Evaluation,
        seconds: float,
        *,
        to_build: float = HANG_SECONDS,
        spares_worker: bool = False,
    ) -> Diagnosis:
        return diagnosis_of(
            self.supervisor.perform(
                evaluation.experiment, to_build, run_seconds=seconds, spares_worker=spares_worker
            )
        )

    def alone(self, evaluation: Evaluation) -> Diagnosis:
        """In a fresh worker, and with a GPU to itself."""
        self.supervisor.end_worker()
        repeated = replace(evaluation, experiment=replace(evaluation.experiment, rounds=ROUNDS))
        with self.supervisor.undisturbed():
            return self.run(repeated, HANG_SECONDS)

    def verdict(self, whole: Evaluation, failure: Diagnosis, *, is_drawn: bool) -> Verdict:
        """On a kernel that has failed alone.

        The evaluator does not know every rule of the language, so only a kernel that was drawn is
        taken to be valid against a compiler's word.
        """
        device, forms = self.supervisor.pool.device, [(whole, failure)]
        if not failure.fatal and not endangers(device, failure):
            short = self._reduced(whole, failure)
            if short is not whole and _are_alike(again := self.alone(short), failure):
                forms.insert(0, (short, again))
        settings = replace(self.settings, witnesses=lenient(self.settings.witnesses))
        for shown, own in forms:
            found = confirmation(shown.experiment, own, device, self.pools, settings)
            if not (is_drawn or found.doubt or found.is_simulated) and _refuses_source(own):
                return unconfirmed(failure, "nothing shows that the source is valid OpenCL C")
            if not found.doubt:
                at_first = traits_of(whole.specimen)
                traits = [each for each in traits_of(shown.specimen) if each in at_first]
                cause = self._cause(essence(traits), shown, own)
                return Verdict(
                    own.noting(_account(whole, shown, found)), cause, shown.experiment.plan
                )
        return unconfirmed(failure, found.doubt)

    def _reduced(self, whole: Evaluation, failure: Diagnosis) -> Evaluation:
        device = self.supervisor.pool.device
        deadline = min(self.deadline, monotonic() + _MOST_SECONDS)
        is_hung_build = (failure.stage, failure.status) == (Stage.BUILD, Status.TIMEOUT)
        to_build = _STEP_SECONDS if is_hung_build else HANG_SECONDS

        def fails(version: Evaluation) -> bool:
            nonlocal deadline
            found = self.run(version, _STEP_SECONDS, to_build=to_build, spares_worker=True)
            deadline = 0 if endangers(device, found) else deadline
            return _are_alike(found, failure)

        def goes_on() -> bool:
            is_over = self.supervisor.cancelled or self.supervisor.pool.health.death
            return monotonic() < deadline and not is_over

        return reduced_specimen(whole, fails, goes_on)

    def _cause(self, traits: tuple[str, ...], shown: Evaluation, own: Diagnosis) -> Cause:
        """A kernel of the corpus gives it its name, if that is like it and fails here as it did."""
        device, steering = self.supervisor.pool.device, self.steering
        found = Cause("", traits, symptom(own), complaint_in(own))
        for entry in () if endangers(device, own) else _most_alike(traits, shown):
            if entry.evaluation.lacking(device.capabilities):
                continue
            with self.supervisor.undisturbed():
                failure = self.run(entry.evaluation, _STEP_SECONDS)
            if _are_alike(failure, own):
                return steering.named(entry.name, found)
            if endangers(device, failure):
                break
        return steering.known_as(found) or steering.added(found)


def _most_alike(traits: tuple[str, ...], shown: Evaluation) -> list[Entry]:
    """Those of the corpus that may have the same cause, the likeliest first."""
    own, words = Cause("", traits), shown.specimen.text.split()

    def likeness(entry: Entry) -> tuple[float, float]:
        by_traits = own.likeness(Cause("", essence(traits_of(entry.specimen))))
        by_words = SequenceMatcher(None, words, entry.specimen.text.split()).ratio()
        return by_traits if traits or by_words > _LEAST_SHARE_OF_WORDS else 0, by_words

    scores = {each: likeness(each) for each in corpus()}
    alike = (entry for entry, (by_traits, _) in scores.items() if by_traits)
    return sorted(alike, key=lambda entry: scores[entry], reverse=True)


def _refuses_source(failure: Diagnosis) -> bool:
    return any(_ERROR_AT_A_LINE.search(each.log) for each in failure.faults)


def _account(whole: Evaluation, shown: Evaluation, found: Confirmation) -> str:
    before, after = whole.specimen.lines, shown.specimen.lines
    size = f"{after} lines" if before == after else f"cut from {before} lines to {after}"
    return f"{size}; {found.witnesses}:\n{shown.specimen.text.rstrip()}"
