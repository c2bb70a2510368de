"""Turns the sources on a command line into the cases of a sweep."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from os.path import exists
from pathlib import Path

from ..reference.errors import InputError, quoted, suggestion
from ..reference.keys import Count
from ..reference.op import Op
from ..reference.ops import OPS
from ..reference.reorder import Reorder
from .cases import EACH, CasePattern, alternatives, require_few
from .suites import SUITES
from .summary import counted

MAX_SUITE_BYTES = 32 << 20


@dataclass(frozen=True)
class Overrides:
    """Values that replace those of every source."""

    values: Mapping[str, Sequence[str]] = field(default_factory=dict)
    batches: Sequence[int] = ()

    @classmethod
    def parse(
        cls, dtype: str | None = None, layout: str | None = None, batch: str | None = None
    ) -> "Overrides":
        values = {}
        for name, text in (("dtype", dtype), ("layout", layout)):
            if text is not None:
                # A reorder takes every dtype and layout that there is.
                syntax = Reorder.keys()[name]
                values[name] = [
                    value if value == EACH else str(syntax.parse(name, value, None))
                    for value in alternatives(f"--{name}", text)
                ]
        batches = () if batch is None else alternatives("--batch", batch)
        return cls(values, [Count().parse("--batch", text, None) for text in batches])

    def applied(self, pattern: CasePattern) -> CasePattern:
        pattern = pattern.with_values(self.values)
        if not self.batches or "input" not in pattern.values:
            return pattern
        given = pattern.values["input"]
        shapes = [pattern.op.with_batch(text, batch) for text in given for batch in self.batches]
        return pattern.with_values({"input": shapes})


@dataclass(frozen=True)
class CaseList:
    cases: list[Op]
    # The suite files that were read.
    files: list[Path]
    # What the user may not expect: cases or overriding values that were left out.
    notes: list[str]


def gather(sources: Sequence[str | Path], overrides: Overrides) -> CaseList:
    """The distinct cases of the sources, in order. A Path is always a suite file."""
    resolved = [_resolved(source) for source in sources]
    patterns = [list(_patterns(source)) for source in resolved]
    require_few(sum(overrides.applied(p).combinations for each in patterns for _, p in each))
    cases: dict[Op, None] = {}
    left_out: list[str] = []
    for source, located in zip(sources, patterns, strict=True):
        found: list[Op] = []
        refusals: list[str] = []
        for place, pattern in located:
            with _errors_at(place):
                for typed in pattern.typed():
                    try:
                        found += overrides.applied(typed).possible()
                    except InputError as error:
                        typed.possible()  # raises unless the override alone is to blame
                        refusals.append(str(error))
        if not found:
            empty = f"{quoted(str(source))} holds no cases; write one on each line"
            raise InputError(refusals[0] if refusals else empty)
        cases |= dict.fromkeys(found)
        left_out += refusals
    files = [source for source in resolved if isinstance(source, Path)]
    return CaseList(list(cases), files, list(_notes(resolved, overrides, cases, left_out)))


def _notes(
    sources: Sequence[str | Path], overrides: Overrides, cases: Collection[Op], left_out: list[str]
) -> Iterator[str]:
    for source in sources:
        if isinstance(source, str) and source in SUITES and Path(source).is_file():
            yield f"{source} is the built-in suite; write ./{source} for the file"
    if left_out:
        ((commonest, _),) = Counter(left_out).most_common(1)
        count = counted(len(left_out), "case")
        yield f"left out {count} that the overriding values do not suit, for example: {commonest}"
    for name, values in overrides.values.items():
        used = {EACH, *(getattr(case, name) for case in cases)}
        yield from (
            f"--{name} {value} suits none of the cases" for value in values if value not in used
        )


@contextmanager
def _errors_at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}{error}") from None


def _resolved(source: str | Path) -> str | Path:
    """A file's path, a built-in suite's name, or the text of a case pattern."""
    if isinstance(source, Path):
        return source
    word = source.strip().lower()
    if word in SUITES or word in OPS:
        return word
    if exists(source):  # noqa: PTH110 (Path.exists raises on a long case pattern)
        return Path(source)
    if ":" in word[2:]:
        return source
    if "=" in word:
        raise InputError(f"{quoted(source)} names no op; join a case with colons: OP:{word[:60]}")
    if any(mark in word for mark in "./\\"):
        raise InputError(f"there is no file {quoted(source)}; check its path")
    hint = suggestion(word, [*SUITES, *OPS])
    raise InputError(f"{quoted(source)} is not a suite, a case or a file; {hint}")


def _patterns(source: str | Path) -> Iterable[tuple[str, CasePattern]]:
    """Each pattern of a source, with the prefix that places an error in it."""
    if isinstance(source, Path):
        return _parse_lines(str(source), _read_suite(source))
    if source in SUITES:
        return _parse_lines(source, SUITES[source]())
    return [("", CasePattern.parse(source))]


def _read_suite(path: Path) -> list[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_SUITE_BYTES + 1)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save the suite file as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read the suite file {path}: {error.strerror}") from None
    if len(text) > MAX_SUITE_BYTES:
        raise InputError(f"{path} is over the {MAX_SUITE_BYTES >> 20} MB limit for a suite file")
    return text.split("\n")


def _parse_lines(name: str, lines: Iterable[str]) -> Iterator[tuple[str, CasePattern]]:
    for number, line in enumerate(lines, 1):
        if text := line.partition("#")[0].strip():
            place = f"{name}, line {number}: "
            with _errors_at(place):
                pattern = CasePattern.parse(text)
            yield place, pattern
