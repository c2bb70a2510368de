"""The mechanical edits that turn a line of OpenCL C into a fault."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_NOT_CODE = re.compile(r"\s*(#\s*(?!define)|typedef)|.*__asm__")
_LOOP_HEAD = re.compile(r"\bfor \(.*?;(?P<test>[^;]*);")
_TERM = r"[A-Za-z_]\w*"

# Each is a kind, a pattern and its replacement.
_LOOP_BOUNDS = (
    ("loop bound", r" < ", " <= "),
    ("loop bound", r" < ", " + 1 < "),
    ("loop bound", r" > ", " - 1 > "),
)
_COMPARISONS = (
    ("comparison", r" < ", " <= "),
    ("comparison", r" <= ", " < "),
    ("comparison", r" > ", " >= "),
    ("comparison", r" >= ", " > "),
    ("comparison", r" == ", " != "),
    ("comparison", r" && ", " || "),
    ("comparison", r" \|\| ", " && "),
)
_ANYWHERE = (
    ("loop bound", r"(?<=\w) = 0(?=; \w+ < )", " = 1"),
    ("index or sum", r" \+ ", " - "),
    ("index or sum", r" - ", " + "),
    ("index or sum", r" \* ", " + "),
    ("index or sum", r" / ", " * "),
    ("index or sum", r" % ", " / "),
    ("dropped term", rf" [-+] {_TERM}(?=[),;\]])", ""),
    ("dropped barrier", r"\bbarrier\(\w+\)", ""),
    ("wrong maximum", r"(?<== )-INFINITY", "0.0f"),
    ("wrong maximum", r"\bfmax\b", "fmin"),
    ("rounding", r"\b(vstore_half\S*)_rte\b", r"\1_rtz"),
    ("rounding", r"\bround\(", "rint("),
    ("rounding", r"\bround\(", "trunc("),
    ("saturation", r"_sat(\)?\()", r"\1"),
)
_UPDATE = re.compile(r"(?P<target>\b\w+(\[\w+\])*) (?P<operator>[-+*])= ")

NARROWED = "narrowed"
# Put before a source that calls NARROWED: what an f16 or a 16-bit accumulator would keep.
NARROWING_FUNCTIONS = "".join(
    f"""
static float{n} __attribute__((overloadable)) {NARROWED}(float{n} v)
{{
    ushort{n} bits;
    vstore_half{n}_rte(v, 0, (__private half*)&bits);
    return vload_half{n}(0, (__private const half*)&bits);
}}
static int{n} __attribute__((overloadable)) {NARROWED}(int{n} v)
{{
    return convert_int{n}(convert_short{n}(v));
}}
"""
    for n in ("", 2, 4, 8, 16)
)


class Edit(NamedTuple):
    kind: str
    start: int
    end: int
    replacement: str

    def applied(self, line: str) -> str:
        return line[: self.start] + self.replacement + line[self.end :]


def edits(line: str) -> Iterator[Edit]:
    """Every edit of a line that has no comments or strings."""
    if _NOT_CODE.match(line):
        return
    loop_tests = [range(*head.span("test")) for head in _LOOP_HEAD.finditer(line)]

    def in_loop_test(edit: Edit) -> bool:
        return any(edit.start in test for test in loop_tests)

    yield from filter(in_loop_test, _substitutions(line, _LOOP_BOUNDS))
    yield from (edit for edit in _substitutions(line, _COMPARISONS) if not in_loop_test(edit))
    yield from _substitutions(line, _ANYWHERE)
    yield from _coordinates(line)
    yield from _guards(line)
    yield from _updates(line)


def _substitutions(line: str, table: tuple[tuple[str, str, str], ...]) -> Iterator[Edit]:
    for kind, pattern, replacement in table:
        for found in re.finditer(pattern, line):
            yield Edit(kind, *found.span(), found.expand(replacement))


def _arguments(line: str, opening: int) -> list[tuple[int, int]]:
    """The spans between the commas of a bracket, or none if it closes on another line."""
    spans, start, depth = [], opening + 1, 0
    for column in range(opening, len(line)):
        depth += (line[column] == "(") - (line[column] == ")")
        if depth == 0 or (depth == 1 and line[column] == ","):
            spans.append((start, column))
            start = column + 1
        if depth == 0:
            return spans
    return []


def _coordinates(line: str) -> Iterator[Edit]:
    for call in re.finditer(r"(?<!#define )\b\w+_AT\(", line):
        for start, end in _arguments(line, call.end() - 1):
            if not line[start:end].strip().isdigit():
                yield Edit("index or sum", start, end, f"{line[start:end]} + 1")


def _guards(line: str) -> Iterator[Edit]:
    for guard in re.finditer(r"\bif \(", line):
        for start, end in _arguments(line, guard.end() - 1):
            yield Edit("guard always true", start, end, "1")
            yield Edit("guard never true", start, end, "0")
    for call in re.finditer(r"\bmin\(", line):
        if len(spans := _arguments(line, call.end() - 1)) == 2:
            (start, end), (_, closing) = spans
            yield Edit("dropped limit", call.start(), closing + 1, f"({line[start:end]})")


def _updates(line: str) -> Iterator[Edit]:
    for update in _UPDATE.finditer(line):
        # A loop's step is not a statement, and its line does not end as one.
        if line[update.end() :].rstrip(" \\").endswith((";", "*")):
            target, span = update["target"], update.span()
            yield Edit("dropped term", *span, f"if (0) {update[0]}")
            if update["operator"] == "+":
                yield Edit("narrow accumulator", *span, f"{target} = {NARROWED}({target}) + ")
