"""Finds the parts of a source that one plan compiles and can call.

Most of a header is left out by `#if`, or is a macro or a function that the case does not use. An
edit there would change nothing.
"""

from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate

from ..plan import Plan
from .source_lines import source_lines, without_comments
from .tokens import Preprocessor, outline


def live_columns(plan: Plan) -> dict[tuple[str, int], set[int]]:
    """By file and line number, where the live tokens of the plan's last program start."""
    source = plan.programs[-1].source
    # pcpp counts offsets after it has stripped each line.
    lines = [line.rstrip() for line in without_comments(source).split("\n")]
    lines = ["" if line.startswith("#line") else line for line in lines]
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    origins = {line.position: (line.file, line.number) for line in source_lines(source)}

    whole = outline(Preprocessor().tokens("\n".join(lines)))
    columns = defaultdict(set)
    for token in whole.reached_from(*(launch.entry_point for launch in plan.launches)):
        position = bisect_right(starts, token.offset) - 1
        if position in origins:
            columns[origins[position]].add(token.offset - starts[position])
    return dict(columns)


def compiled_words(source: str) -> set[str]:
    """Those that are left after preprocessing."""
    lines = without_comments(source).split("\n")
    text = "\n".join(line for line in lines if not line.startswith("#line"))
    return {token.text for token in Preprocessor().tokens(text)}
