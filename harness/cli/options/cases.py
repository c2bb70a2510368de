"""The arguments that name the cases of a sweep or a tuning."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from ....reference.op import Op
from ...cases.breakdown import Breakdown
from ...cases.overrides import Overrides
from ...cases.shards import Shard
from ...cases.sources import gather
from ...cases.suites import SUITES
from ...common.text import counted
from ...plugins.loading import given_plugins
from .common import note

_Texts = list[str] | None

SourcesArgument = Annotated[
    _Texts,
    typer.Argument(
        metavar="[SOURCE]...",
        help="Case patterns, suite files, .onnx models, benchdnn:OP:FILE, or the suites "
        f"{', '.join(SUITES)}. [default: smoke; with --plugin, plugins]",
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
DimOption = Annotated[
    _Texts, typer.Option(metavar="NAME=N", help="The size of a model's symbolic dimension.")
]
ShardOption = Annotated[
    str | None,
    typer.Option(metavar="I/N", help="Run the I-th of N parts; `clverify merge` joins them."),
]
ListOption = Annotated[bool, typer.Option("--list", help="Print the cases; run none.")]


@dataclass(frozen=True)
class Share:
    """The cases that the sources name, and those of them that this command runs."""

    listed: Sequence[Op]
    cases: Sequence[Op]
    shard: Shard | None
    # The files that were read.
    files: Sequence[Path]
    breakdowns: Sequence[Breakdown]

    def __str__(self) -> str:
        whole = f" of {len(self.listed)}, as shard {self.shard}," if self.shard else ""
        return counted(len(self.cases), "case") + whole


def listed_cases(
    sources: _Texts,
    dtype: _Texts,
    layout: _Texts,
    batch: _Texts,
    dims: _Texts,
    shard: str | None = None,
    *,
    list_only: bool,
) -> Share:
    """With `list_only`, print them and end the command."""
    part = None if shard is None else Shard.parse(shard)
    dtypes, layouts, batches = (",".join(v) if v else None for v in (dtype, layout, batch))
    overrides = Overrides.parse(dtypes, layouts, batches, dims or ())
    listed = gather(sources or ["plugins" if any(given_plugins().values()) else "smoke"], overrides)
    for text in listed.notes:
        note(text)
    if not (cases := part.of(listed.cases) if part else listed.cases):
        note(f"shard {part} of {counted(len(listed.cases), 'case')} is empty")
    if list_only:
        for breakdown in listed.breakdowns:
            print(*breakdown.coverage(), sep="\n", file=sys.stderr)
        print("".join(f"{case.id}\n" for case in cases), end="", flush=True)
        raise typer.Exit
    return Share(listed.cases, cases, part, listed.files, listed.breakdowns)
