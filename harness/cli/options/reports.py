"""Where a report goes, and in which format."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TextIO

import typer

from ....reference.errors import choose
from ...common.files import errors_naming, replacing
from ...reports.formats import ALIASES

ReportOutOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
]


def format_help(formats: Collection[str]) -> str:
    return f"{', '.join(formats)}. [default: by the ending of --out, else text]"


def format_of(name: str | None, out: Path | None, formats: Collection[str]) -> str:
    word = (name or (out.suffix[1:] if out else "")).strip().lower()
    word = ALIASES.get(word, word)
    return choose(word, formats, "format") if name or word in formats else "text"


@contextmanager
def destination(out: Path | None) -> Iterator[TextIO]:
    if out is None:
        with errors_naming("standard output"):
            yield sys.stdout
        return
    with replacing(out) as draft, draft.open("w", encoding="utf-8") as file:
        yield file
