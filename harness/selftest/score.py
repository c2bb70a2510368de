"""The results of a selftest as text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import indent

from ..common.columns import aligned
from ..common.text import counted
from ..results.conclusion import Conclusion
from ..results.statuses import Severity
from .trial import CATCHES, COUNTED, Fate, MutantResult

_COLUMNS = {
    "by verdict": Fate.CAUGHT,
    "by crash": Fate.CRASHED,
    "by Oclgrind": Fate.SIMULATED,
    "equivalent": Fate.EQUIVALENT,
    "survived": Fate.SURVIVED,
}


def description(trial: MutantResult) -> str:
    mutant = trial.mutant
    extent = f" ({counted(trial.cases_run, 'case')})" * bool(trial.cases_run)
    lines = [
        f"{mutant.edit.kind} at {mutant.line.file}:{mutant.line.number}",
        f"- {' '.join(mutant.line.text.split())}",
        f"+ {' '.join(mutant.text.split())}",
    ]
    if trial.evidence:
        lines.append(f"{'caught' if trial.fate in CATCHES else 'tried'} in {trial.evidence}")
    if mutant.equivalence:
        lines.append("listed as equivalent, wrongly: " * (trial.fate in CATCHES))
        lines[-1] += mutant.equivalence
    return f"{mutant.id}: {trial.fate}{extent}\n" + indent("\n".join(lines), "  ")


class Score:
    def __init__(self, trials: Sequence[MutantResult]) -> None:
        self._fates = Counter(trial.fate for trial in trials)
        self._tried = [trial for trial in trials if trial.fate in COUNTED]
        self.tried = len(self._tried)
        self.caught = sum(self._fates[fate] for fate in CATCHES)
        self._with_allclose = any(trial.caught_by_allclose is not None for trial in trials)

    def conclusion(self, at_least: float, *, cut_short: bool) -> Conclusion:
        """`at_least` is a percentage. Without one, any sample that ran will do."""
        doubts = []
        if untested := self._fates[Fate.UNTESTED]:
            doubts.append(f"{counted(untested, 'mutant')} could not be tested")
        elif not self.tried:
            doubts.append("no mutant was tried: none builds and is used by these cases")
        if at_least and cut_short:
            doubts.append("the sample was cut short")
        is_low = 100 * self.caught < at_least * self.tried
        failures = (f"the score is below {at_least:g}%",) if is_low else ()
        return Conclusion(failures=failures, doubts=tuple(doubts))

    def _share(self, count: int, of: int = 0) -> str:
        return f"{count} of {of or self.tried} ({count / (of or self.tried):.1%})"

    def _line(self, name: str, trials: Sequence[MutantResult]) -> list[str]:
        fates = Counter(trial.fate for trial in trials)
        counts = [len(trials), *(fates[fate] for fate in _COLUMNS.values())]
        counts += [sum(bool(t.caught_by_allclose) for t in trials)] * self._with_allclose
        return [name, *map(str, counts)]

    def _table(self, heading: str, names: Sequence[str]) -> Iterator[str]:
        """A line for each distinct name; `names` has one for each mutant tried."""
        table = [[heading, "tried", *_COLUMNS, *["allclose"] * self._with_allclose]]
        for name in sorted(set(names)):
            own = [trial for trial, its in zip(self._tried, names, strict=True) if its == name]
            table.append(self._line(name, own))
        table.append(self._line("all", self._tried))
        yield from (*aligned(table, right=range(1, len(table[0]))), "")

    def lines(self) -> Iterator[str]:
        fates = self._fates
        yield from self._table("kernel", [trial.mutant.kernel for trial in self._tried])
        yield from self._table("edit", [trial.mutant.edit.kind for trial in self._tried])
        yield (
            f"Caught {self._share(self.caught)}: {fates[Fate.CAUGHT]} by verdict, "
            f"{fates[Fate.CRASHED]} by a crash or hang, {fates[Fate.SIMULATED]} by Oclgrind."
        )
        if elsewhere := sum(trial.elsewhere for trial in self._tried):
            yield f"{elsewhere} of those in another kernel that shares the line."
        if as_gpu := sum(trial.as_gpu for trial in self._tried):
            yield f"{as_gpu} of those in a plan with a GPU's work sizes."
        if severities := Counter(trial.severity for trial in self._tried if trial.severity):
            counts = ", ".join(f"{severities[each]} {each}" for each in Severity)
            yield f"By severity: {counts}."
            for trial in (each for each in self._tried if each.severity is Severity.EXTREME):
                yield f"  {trial.mutant.id} is extreme, on {', '.join(trial.wrong_patterns)}"
        if faulty := self.tried - fates[Fate.EQUIVALENT]:
            equivalents = counted(fates[Fate.EQUIVALENT], "known equivalent")
            yield f"Without {equivalents}: {self._share(self.caught, faulty)}."
        if self._with_allclose:
            caught = sum(bool(trial.caught_by_allclose) for trial in self._tried)
            yield f"allclose on uniform data caught {self._share(caught)}, crashes included."
        yield (
            f"Not counted: {fates[Fate.UNBUILDABLE]} that did not build, and "
            f"{fates[Fate.UNUSED]} in code that none of the cases compiles."
        )
