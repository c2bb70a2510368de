"""A mutant: one edit to one line of source, as it stands in one kernel."""

import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from hashlib import sha256
from pathlib import Path

from ...device.codegen.source_lines import SourceLine, source_lines, without_comments
from ...device.plan import Plan
from .edits import NARROWED, NARROWING_FUNCTIONS, Edit, edits


@dataclass(frozen=True)
class Mutant:
    kernel: str
    line: SourceLine
    edit: Edit
    # The file and a digest of the edit. It lasts as long as the line's text does.
    site: str

    @property
    def id(self) -> str:
        return f"{self.kernel}:{self.site}"

    @property
    def text(self) -> str:
        return self.edit.applied(self.line.text)

    @property
    def equivalence(self) -> str | None:
        """Why it computes what the kernel does on every case, if that is known."""
        reasons = known_equivalents()
        return reasons.get(self.id) or reasons.get(self.site)

    def planted_in(self, plan: Plan) -> Plan:
        """Earlier programs are reorders, which stay as they are."""
        *reorders, program = plan.programs
        lines = program.source.split("\n")
        for line in source_lines(program.source):
            if (line.file, line.number) == (self.line.file, self.line.number):
                lines[line.position] = self.text
        helpers = NARROWING_FUNCTIONS * (NARROWED in self.edit.replacement)
        mutated = replace(program, source=helpers + "\n".join(lines))
        return replace(plan, programs=(*reorders, mutated))


def mutants_of(plan: Plan) -> Iterator[Mutant]:
    source = plan.programs[-1].source
    code = without_comments(source, keep_strings=False).split("\n")
    alike: Counter[tuple[str, ...]] = Counter()
    for line in source_lines(source):
        words = line.text.split()
        alike[line.file, *words] += 1
        occurrence = alike[line.file, *words]
        for edit in edits(code[line.position]):
            change = repr((words, edit.applied(line.text).split(), occurrence))
            digest = sha256(change.encode()).hexdigest()[:8]
            yield Mutant(plan.kernel, line, edit, f"{line.file}:{digest}")


@cache
def known_equivalents() -> dict[str, str]:
    """The reason for each, by a mutant's id or, where it holds in every kernel, by its site."""
    text = Path(__file__).with_name("equivalents.toml").read_text(encoding="utf-8")
    groups = tomllib.loads(text).get("equivalent", [])
    return {name: group["reason"] for group in groups for name in group["mutants"]}
