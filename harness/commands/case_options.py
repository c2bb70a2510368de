"""The arguments that name the cases of a sweep or a tuning."""

from typing import Annotated

import typer

from ..sources import CaseList, Overrides, gather
from ..suites import SUITES
from .options import note

_Texts = list[str] | None

SourcesArgument = Annotated[
    _Texts,
    typer.Argument(
        metavar="[SOURCE]...",
        help=f"Case patterns, suite files, or the suites {', '.join(SUITES)}. [default: smoke]",
    ),
]
DTypeOption = Annotated[
    _Texts, typer.Option(metavar="TYPE,...", help="Use these dtypes in every case.")
]
LayoutOption = Annotated[
    _Texts, typer.Option(metavar="NAME,...", help="Use these layouts in every case.")
]
BatchOption = Annotated[
    _Texts, typer.Option(metavar="N,...", help="Use these batch sizes in every case.")
]
ListOption = Annotated[bool, typer.Option("--list", help="Print the cases; run none.")]


def listed_cases(
    sources: _Texts, dtype: _Texts, layout: _Texts, batch: _Texts, *, list_only: bool
) -> CaseList:
    """With `list_only`, print them and end the command."""
    overrides = Overrides.parse(*(",".join(v) if v else None for v in (dtype, layout, batch)))
    listed = gather(sources or ["smoke"], overrides)
    for text in listed.notes:
        note(text)
    if list_only:
        print(*(case.id for case in listed.cases), sep="\n", flush=True)
        raise typer.Exit
    return listed
