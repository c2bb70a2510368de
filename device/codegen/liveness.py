"""Finds the parts of a source that one plan compiles and can call.

Most of a header is left out by `#if`, or is a macro or a function that the case does not use. An
edit there would change nothing.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

import pcpp

from ..plan import Plan
from .source_lines import source_lines, without_comments


class _Token(NamedTuple):
    text: str
    # Where it was written, which for a token from a macro is in the macro's definition.
    offset: int


def live_columns(plan: Plan) -> dict[tuple[str, int], set[int]]:
    """By file and line number, where the live tokens of the plan's last program start."""
    source = plan.programs[-1].source
    # pcpp counts offsets after it has stripped each line.
    lines = [line.rstrip() for line in without_comments(source).split("\n")]
    lines = ["" if line.startswith("#line") else line for line in lines]
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    origins = {line.position: (line.file, line.number) for line in source_lines(source)}

    bodies = _function_bodies(_preprocessed("\n".join(lines)))
    called = [launch.entry_point for launch in plan.launches]
    columns = defaultdict(set)
    while called:
        for token in bodies.pop(called.pop(), []):
            called += [token.text] * (token.text in bodies)
            position = bisect_right(starts, token.offset) - 1
            if position in origins:
                columns[origins[position]].add(token.offset - starts[position])
    return dict(columns)


def compiled_words(source: str) -> set[str]:
    """Those that are left after preprocessing."""
    lines = without_comments(source).split("\n")
    text = "\n".join(line for line in lines if not line.startswith("#line"))
    return {token.text for token in _preprocessed(text)}


def _preprocessed(source: str) -> Iterator[_Token]:
    preprocessor = pcpp.Preprocessor()
    preprocessor.parse(source)
    for token in iter(preprocessor.token, None):
        if token.value.strip():
            yield _Token(token.value, token.lexpos)


def _function_bodies(tokens: Iterable[_Token]) -> dict[str, list[_Token]]:
    bodies = defaultdict(list)
    name = last = ""
    braces = brackets = 0
    for token in tokens:
        # Attributes come first, so the last bracket before a body follows the function's name.
        if token.text == "(" and not braces and not brackets:
            name = last
        elif token.text == ";" and not braces:
            name = ""
        brackets += (token.text == "(") - (token.text == ")")
        braces += (token.text == "{") - (token.text == "}")
        if braces:
            bodies[name].append(token)
        last = token.text
    return dict(bodies)
