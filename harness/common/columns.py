"""Tables, and plain text in columns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple


def aligned(table: Sequence[Sequence[str]], right: Sequence[int] = ()) -> Iterator[str]:
    """Columns as plain lines. Nothing is wrapped or cut, so ids can be copied from them."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        cells = (
            cell.rjust(width) if index in right else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        yield "  ".join(cells).rstrip()


class Table(NamedTuple):
    heading: Sequence[str]
    lines: Sequence[Sequence[str]]
    # The columns that hold figures.
    figures: Sequence[int]

    def plain(self) -> Iterator[str]:
        return aligned([self.heading, *self.lines], self.figures)
