"""The engine's method for fuzzing: batches of random kernels, and rewrites between them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, takewhile
from math import inf
from time import monotonic
from typing import TypeVar

from ...device.select.selector import Candidate
from ...reference.op import Op
from ..cases.fuzzed import RANDOM, REWRITE, Fuzzed
from ..engine.checking import CaseCheck, CaseResult, Checked
from ..engine.methods import Results, Work
from ..engine.pools import Pools
from ..engine.replay import replay_of_fuzzing
from ..engine.settings import MOST_JOBS, Settings
from ..evaluator.evaluation import Evaluation, evaluated
from ..results.causes import Cause
from ..results.diagnosis import Diagnosis, was_not_run
from ..results.findings import symptom
from ..results.statuses import FAILURES, Status
from ..triage.evidence import endangers
from ..workers.parent.supervisor import Supervisor
from ..workers.parent.work_queue import WorkQueue, results_of
from .batches import Batch
from .drawing import batch_of, evaluation_of
from .inquiry import Inquiry, Verdict, complaint_in, unconfirmed
from .rewrites import judged_rewrite, rewrite_of
from .steering import Steering
from .traits import traits_of

# A reduction that is under way at the end of the budget may go on for this long.
_GRACE_SECONDS = 30
T = TypeVar("T")


@dataclass(frozen=True)
class FuzzResult(CaseResult):
    cause: Cause | None = None


class Search:
    """`end` is by `time.monotonic`. After it, no new kernel is run."""

    def __init__(
        self, steering: Steering, end: float = inf, *, has_known_failures: bool = False
    ) -> None:
        self.steering, self._end = steering, end
        self._has_known_failures = has_known_failures
        # On kernels that passed, and on those that failed.
        self._searching_seconds = self._reducing_seconds = 0.0

    def __call__(self, pools: Pools, work: Work, settings: Settings) -> Results:
        for device, cases in work.items():
            pool = pools.open(device, settings, len({*map(_batch_key, cases)}))
            batches = self._in_time(_batches(cases))
            yield from results_of([WorkQueue(pool, partial(self._batch, pools, settings), batches)])

    def of_endless(
        self, cases: Iterable[Op], pools: Pools, work: Work, settings: Settings
    ) -> Results:
        (device,) = work
        pool, batches = pools.open(device, settings, MOST_JOBS), self._in_time(_batches(cases))
        return results_of([WorkQueue(pool, partial(self._batch, pools, settings), batches)])

    def _in_time(self, items: Iterable[T]) -> Iterator[T]:
        return takewhile(lambda _: monotonic() < self._end, items)

    def _batch(
        self, pools: Pools, settings: Settings, supervisor: Supervisor, cases: Sequence[Fuzzed]
    ) -> Iterator[CaseResult]:
        inquiry = Inquiry(supervisor, pools, settings, self.steering, self._end + _GRACE_SECONDS)
        rewrites = self._in_time(each for each in cases if each.kind == REWRITE)
        for result in chain(
            self._random(inquiry, [each for each in cases if each.kind != REWRITE]),
            map(partial(self._rewritten, inquiry), rewrites),
        ):
            if not was_not_run(result.rows[0]) and not supervisor.cancelled:
                self.steering.count(result.rows)
                yield result

    def _random(self, inquiry: Inquiry, cases: Sequence[Fuzzed]) -> Iterator[CaseResult]:
        """Failures come last, since looking into one ends the worker that has the batch built."""
        supervisor, began = inquiry.supervisor, monotonic()
        device, wanted = supervisor.pool.device.capabilities, {}
        for case in cases:
            evaluation = supervisor.computed(partial(evaluation_of, case, device))
            if isinstance(evaluation, Diagnosis):
                yield _result(case, inquiry, _undrawn(evaluation))
            elif lacking := evaluation.lacking(device):
                left_out = Diagnosis.remarking(Status.UNSUPPORTED, f"the device lacks {lacking}")
                yield _result(case, inquiry, Verdict(left_out))
            elif not case.file and (cause := self.steering.avoided(traits_of(evaluation.specimen))):
                left_out = Diagnosis.remarking(Status.SKIPPED, f"steered away from {cause.name}")
                yield _result(case, inquiry, Verdict(left_out, cause))
            else:
                wanted[case] = evaluation
        batch, failed = Batch(supervisor, wanted), []
        for case in self._in_time(wanted):
            evaluation, found = batch.run(case)
            if found.status in FAILURES:
                failed.append((case, evaluation, found))
            else:
                yield replace(_result(case, inquiry, Verdict(found)), warnings=batch.warnings(case))
        self._searching_seconds += monotonic() - began
        for case, evaluation, found in failed:
            verdict = self._examined(inquiry, case, evaluation, found)
            yield replace(_result(case, inquiry, verdict), warnings=batch.warnings(case))

    def _spares_reduction(self, suspect: Cause) -> bool:
        """Whether a failure that has this cause's traits is put down to it as it is.

        That is a poor guess for wrong values, so only a budget makes it, and not where a known
        failure might then excuse a new one.
        """
        if (suspect.complaint and self.steering.hits(suspect.name) > 1) or monotonic() > self._end:
            return True
        is_busy = self._reducing_seconds > self._searching_seconds / 2
        return is_busy and self._end < inf and not self._has_known_failures

    def _examined(
        self, inquiry: Inquiry, case: Fuzzed, evaluation: Evaluation, first: Diagnosis
    ) -> Verdict:
        traits, pool = traits_of(evaluation.specimen), inquiry.supervisor.pool
        suspect = self.steering.suspected(traits, symptom(first), complaint_in(first))
        if suspect and not first.fatal and self._spares_reduction(suspect):
            return Verdict(first.noting("it is like that finding, and was not reduced"), suspect)
        # The first answer came from a worker, which an earlier kernel may have damaged.
        evaluation = evaluated(evaluation.specimen)
        began, is_final = monotonic(), first.fatal or (endangers(pool.device, first) and suspect)
        failure = first if is_final else inquiry.alone(evaluation)
        if was_not_run(failure):  # a kernel that killed the device before it may be to blame
            return Verdict(failure)
        if failure.status in FAILURES:
            verdict = inquiry.verdict(evaluation, failure, is_drawn=not case.file)
        elif failure.status is not Status.PASS or first.status is Status.TIMEOUT:
            verdict = Verdict(failure.noting(f"at first, its {first.message}"))
        else:
            verdict = unconfirmed(first, "built alone and run in a fresh worker, it passed")
        self._reducing_seconds += monotonic() - began
        return verdict

    def _rewritten(self, inquiry: Inquiry, case: Fuzzed) -> CaseResult:
        supervisor, settings = inquiry.supervisor, inquiry.settings
        device = supervisor.pool.device.capabilities
        if not (rewrite := rewrite_of(case, device, settings, supervisor)):
            left_out = Diagnosis.remarking(Status.UNSUPPORTED, "no kernel could be rewritten")
            return _result(case, inquiry, Verdict(left_out))
        if isinstance(rewrite, Diagnosis):
            return _result(case, inquiry, _undrawn(rewrite))
        if self.steering.hits(name := rewrite.original.kernel):
            left_out = Diagnosis.remarking(Status.SKIPPED, f"steered away from {name}")
            return _result(case, inquiry, Verdict(left_out))
        check = judged_rewrite(rewrite, case.seed, supervisor, inquiry.pools, settings)
        message = "\n".join(filter(None, (check.row.message, f"this is {rewrite}")))
        return _as_result(case, inquiry, replace(check, row=replace(check.row, message=message)))


def _undrawn(loss: Diagnosis) -> Verdict:
    doubt = "no kernel was running; an earlier one may have damaged the worker"
    return Verdict(loss) if was_not_run(loss) else unconfirmed(loss, doubt)


def _batch_key(case: Op) -> object:
    assert isinstance(case, Fuzzed)
    return case.file or (case.seed, batch_of(case))


def _batches(cases: Iterable[Op]) -> Iterator[list[Fuzzed]]:
    groups = groupby(cases, _batch_key)
    return ([each for each in batch if isinstance(each, Fuzzed)] for _, batch in groups)


def _result(case: Fuzzed, inquiry: Inquiry, verdict: Verdict) -> CaseResult:
    diagnosis, cause, plan = verdict
    supervisor, name = inquiry.supervisor, cause.name if cause else RANDOM
    check = CaseCheck(case, supervisor.pool.device, inquiry.settings, supervisor)
    return _as_result(case, inquiry, check.row_of(Candidate(name, plan=plan), diagnosis), cause)


def _as_result(
    case: Fuzzed, inquiry: Inquiry, check: Checked, cause: Cause | None = None
) -> CaseResult:
    device, failed = inquiry.supervisor.pool.device, check.row.status in FAILURES
    candidate = check.candidate if failed else None
    # A rewrite that its data cannot judge is nothing to look into.
    is_unconfirmed = check.row.kernel == RANDOM and check.row.status is Status.INCONCLUSIVE
    is_odd = check.row.replay or is_unconfirmed
    row = replace(
        check.row,
        case=case.id,
        op=case.name,
        dtype="",
        layout="",
        selected=False,
        plan=candidate.plan.digest if candidate and candidate.plan else None,
        replay=replay_of_fuzzing(case, device, inquiry.settings) if is_odd else None,
        triage=None,
    )
    return FuzzResult(case, device, [Checked(row, candidate)], cause=cause if failed else None)
