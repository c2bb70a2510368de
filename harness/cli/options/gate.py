"""The options of comparisons and of known failures."""

import re
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from ....reference.errors import InputError, quoted
from ...gate.comparison import Comparison
from ...gate.expectations import Expectations

ExpectOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Known failures, as `clverify expect` writes them."),
]
ThresholdOption = Annotated[
    str | None,
    typer.Option(
        metavar="PERCENT",
        help="The least change of speed that counts, such as 10%. "
        "[default: 5% on a CPU, 2% on a GPU]",
    ),
]
SameCodeOption = Annotated[
    bool | None,
    typer.Option(
        "--same-code/--no-same-code",
        show_default=False,
        help="Take an identical plan on an identical driver for just as fast. [default: yes]",
    ),
]
DifferentDevicesOption = Annotated[
    bool, typer.Option("--allow-different-devices", help="Compare runs from different hardware.")
]


def threshold_of(text: str | None) -> float | None:
    """A bare number is a fraction below 1, and a percentage from 2."""
    if text is None:
        return None
    parts = re.fullmatch(r"([0-9]{1,6}\.?[0-9]*|\.[0-9]+) ?(%?)", text.strip())
    if not parts:
        raise InputError(f"--threshold {quoted(text)} is not valid; write a percentage, as in 5%")
    number = float(parts[1])
    if not parts[2] and 1 <= number < 2:
        raise InputError(f"--threshold {text} may be a ratio or a percentage; write one like 5%")
    return number / 100 if parts[2] or number >= 2 else number


def expectations_of(path: Path | None) -> Expectations | None:
    return Expectations.read(path) if path else None


def exit_with(comparison: Comparison) -> NoReturn:
    sys.stdout.flush()
    raise typer.Exit(comparison.outcome()[0])
