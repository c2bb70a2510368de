"""Markdown in which any text stays text."""

import re
from collections.abc import Iterator, Sequence

from .columns import Table

# GitHub shows no summary of over 1 MiB.
_MOST_DETAIL_CHARACTERS = 2000
_MOST_TABLE_LINES = 200


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    """In a code span nothing is markup, a link, a mention or an emoji such as `:input:`."""
    text = " ".join(text.split())
    return f"{_fence(text, 1)} {text} {_fence(text, 1)}" if "`" in text else f"`{text}`"


def block(text: str) -> str:
    if len(text) > _MOST_DETAIL_CHARACTERS:
        half = _MOST_DETAIL_CHARACTERS // 2
        text = f"{text[:half]}\n...\n{text[-half:]}"
    return f"{_fence(text, 3)}text\n{text}\n{_fence(text, 3)}"


def more(count: int) -> Iterator[str]:
    if count > 0:
        yield f"... and {count} more."


def table(content: Table, plain: Sequence[int] = ()) -> Iterator[str]:
    """Figures and the `plain` columns must be our own text."""

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    columns = range(len(content.heading))
    body = (
        [cells[i] if i in (*content.figures, *plain) else code(cells[i]) for i in columns]
        for cells in content.lines[:_MOST_TABLE_LINES]
    )
    rule = ["--:" if index in content.figures else "---" for index in columns]
    yield "\n".join(map(line, (content.heading, rule, *body)))
    yield from more(len(content.lines) - _MOST_TABLE_LINES)
