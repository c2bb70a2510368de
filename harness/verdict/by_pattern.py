"""What an implementation's verdicts on the patterns of one case amount to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ...device.runtime.faults import Stage
from ...reference.bounds.arithmetic import Arithmetic
from ...reference.op import Op
from ..results.diagnosis import Diagnosis, Grade
from ..results.statuses import Status
from .elements import NOT_INFORMATIVE, Verdict, judge
from .severity import Rerun, grade, uninformative, uninformative_text


@dataclass
class PatternVerdicts:
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    grade: Grade = field(default_factory=Grade)
    # The patterns that tell nothing only because of what was declared.
    uninformative: tuple[str, ...] = ()

    def settle(
        self,
        op: Op,
        seed: int,
        rerun: Rerun,
        between_blocks: Callable[[], None] = lambda: None,
        likely: Arithmetic = Arithmetic.STANDARD,
        advised_for: Sequence[str] = (),
    ) -> None:
        """Once the patterns have run. Advice must also hold on `advised_for`, run or not."""

        def verdict(case: Op, name: str) -> Verdict:
            inputs, outputs = rerun(case, name)
            between_blocks()
            return judge(case, inputs, [outputs], between_blocks=between_blocks)[0]

        self.uninformative = uninformative(op, self.verdicts, seed)
        while self.failures:
            self.grade = grade(op, self.verdicts, rerun, between_blocks, likely)
            if not self.grade.needs:
                return
            advised = op.declaring(self.grade.needs)
            left_out = (name for name in advised_for if name not in self.verdicts)
            if not (missed := [name for name in left_out if verdict(advised, name).faults]):
                return
            self.verdicts |= {name: verdict(op, name) for name in missed}

    @property
    def failures(self) -> dict[str, str]:
        return {name: v.failure for name, v in self.verdicts.items() if v.failure}

    @property
    def flaky(self) -> bool:
        return any(verdict.flaky for verdict in self.verdicts.values())

    @property
    def error_ratio(self) -> float | None:
        return max((verdict.error_ratio for verdict in self.verdicts.values()), default=None)

    @property
    def failure(self) -> Diagnosis | None:
        if not (wrong := tuple(self.failures)):
            return None
        shown = self.grade.pattern or wrong[0]
        others = ", ".join(name for name in wrong if name != shown)
        return Diagnosis(
            Status.FLAKY if self.flaky else Status.FAIL,
            self.verdicts[shown].faults,
            Stage.RUN,
            shown,
            grade=self.grade,
            wrong_patterns=wrong,
        ).noting(others and f"also wrong on: {others}")

    def diagnosis(self, op: Op, *, were_chosen: bool = False) -> Diagnosis:
        """`op` has the declarations. Patterns that the user chose need no excuse for being few."""
        ran, result = ", ".join(self.verdicts), Diagnosis(Status.PASS)
        if failure := self.failure:
            result = failure
        elif not any(verdict.informative for verdict in self.verdicts.values()):
            doubt = f"nothing was wrong, but on every pattern ({ran}) {NOT_INFORMATIVE}"
            result = Diagnosis.remarking(Status.INCONCLUSIVE, doubt)
        elif (coverage := min(verdict.coverage for verdict in self.verdicts.values())) < 1:
            result = result.noting(f"huge case: judged {coverage:.1%} of the output, on {ran}")
        elif not were_chosen and len(self.verdicts) < len(op.patterns()):
            result = result.noting(f"large case: ran only the patterns {ran}")
        if not self.uninformative:
            return result
        return result.noting(uninformative_text(op.arithmetic.names, self.uninformative))
