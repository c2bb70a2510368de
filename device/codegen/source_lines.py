"""Traces the lines of a program's expanded source back to the files they came from."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|//[^\n]*|"[^"\n]*"', re.DOTALL)
_MARKER = re.compile(r'#line ([0-9]+) "(.*)"')


class SourceLine(NamedTuple):
    # Its place in the expanded source, from 0.
    position: int
    file: str
    number: int
    text: str


def without_comments(source: str, *, keep_strings: bool = True) -> str:
    """Every character keeps its line and column."""

    def blanked(found: re.Match[str]) -> str:
        kept = keep_strings and found[0].startswith('"')
        return found[0] if kept else re.sub(r"[^\n]", " ", found[0])

    return _COMMENT_OR_STRING.sub(blanked, source)


def source_lines(source: str) -> Iterator[SourceLine]:
    """Every line after the JIT constants, without the `#line` markers."""
    file, number = "", 0
    for position, text in enumerate(source.split("\n")):
        if marker := _MARKER.fullmatch(text):
            file, number = marker[2], int(marker[1])
        elif file:
            yield SourceLine(position, file, number, text)
            number += 1
