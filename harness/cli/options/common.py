"""Options and output that several commands share."""

import os
import re
import sys
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated

import typer

from ....reference.bounds.arithmetic import Arithmetic
from ....reference.errors import InputError, quoted
from ...cases.language import alternatives
from ...common.errors import NotEstablishedError
from ...engine.settings import MAX_SEED
from ...plugins.loading import given_plugins, load_installed, load_plugin
from ...results.run_files.reading import is_database
from ...results.summary import ExitCode, Summary

_MAX_TIMEOUT_SECONDS = 1e6


def _checked_timeout(seconds: float | None) -> float | None:
    if seconds is not None and not 0 < seconds <= _MAX_TIMEOUT_SECONDS:
        raise InputError(f"--timeout {seconds:g} is not possible; use seconds above 0, up to 1e6")
    return seconds


def _checked_launch_limit(milliseconds: float | None) -> float | None:
    if milliseconds is not None and not 0 < milliseconds <= 1000 * _MAX_TIMEOUT_SECONDS:
        raise InputError(
            f"--max-launch-ms {milliseconds:g} is not possible; use above 0, up to 1e9"
        )
    return milliseconds


def _load_plugins(files: list[Path] | None) -> list[Path] | None:
    load_installed()
    for file in files or ():
        load_plugin(file)
    return files


# Reading this option loads the plugins, so a command need only declare it.
PluginOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin", metavar="FILE", callback=_load_plugins, help="Add the kernels of this .py file."
    ),
]
CaseArgument = Annotated[
    str, typer.Argument(metavar="CASE", help="One case, such as softmax:input=8x1000.")
]
ArithmeticOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME,...",
        help=f"What the implementation declares: {', '.join((~Arithmetic.STANDARD).names)}.",
    ),
]
DeviceOption = Annotated[
    str | None,
    typer.Option(
        metavar="ID",
        help="An id from `clverify devices`, gpu or cpu. "
        "[default: $CLVERIFY_DEVICE, else a GPU, else a CPU]",
    ),
]
DevicesOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ID,...",
        help="Ids from `clverify devices`, gpu, cpu or all. Every case runs on each. "
        "[default: $CLVERIFY_DEVICE, else a GPU, else a CPU]",
    ),
]
DriverOption = Annotated[
    Path | None,
    typer.Option(
        metavar="PATH", help="Use this library or .icd file, which need not be installed."
    ),
]
MaxLaunchOption = Annotated[
    float | None,
    typer.Option(
        metavar="MS",
        callback=_checked_launch_limit,
        help="Skip a launch that may take longer, and so trip a display's watchdog.",
    ),
]
StrictOption = Annotated[bool, typer.Option("--strict", help="Exit 4 on any unverified row.")]
JobsOption = Annotated[
    int | None,
    typer.Option(min=1, max=256, metavar="N", help="Workers. [default: one a core, up to 16]"),
]
SeedOption = Annotated[
    int, typer.Option(min=0, max=MAX_SEED, metavar="N", help="Seed of the test data.")
]
RepeatsOption = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=10**6,
        metavar="N",
        help="Further runs of the last pattern, which must agree bit for bit. "
        "[default: 8; 1 for large cases]",
    ),
]
TimeoutOption = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        callback=_checked_timeout,
        help="Limit for each build, run or timing of a kernel. [default: 60, more for large cases]",
    ),
]
MemoryOption = Annotated[
    str | None,
    typer.Option(
        metavar="SIZE",
        help="Host memory that the workers share, such as 8G. [default: 75% of what is free]",
    ),
]


def declared(texts: Iterable[str] | None) -> Arithmetic:
    names = (name for text in texts or () for name in alternatives("--arithmetic", text))
    return Arithmetic.parse(names)


def memory_bytes(text: str | None) -> int | None:
    if text is None:
        return None
    size = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([kmgt])(?:i?b)?", text.strip().lower())
    if not size or not float(size[1]):
        raise InputError(f"--memory {quoted(text)} is not a size; write one like 512M or 8G")
    return max(1, int(float(size[1]) * 1024 ** (1 + "kmgt".index(size[2]))))


def budget_seconds(text: str | None) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?(s|sec|m|min|h|)", text.strip().lower())
    if not found or not float(found[1]):
        raise InputError(f"--budget {quoted(text)} is not a time; write one like 90, 10m or 2h")
    return min(_MAX_TIMEOUT_SECONDS, float(found[1]) * {"m": 60, "h": 3600}.get(found[2][:1], 1))


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def require_writable(
    path: Path, option: str, *, reading: Iterable[Path] = (), may_replace_run: bool = False
) -> None:
    """Refuse, before any work is done, a path that cannot be written or that would lose data."""
    if path.is_dir():
        raise InputError(f"{option} {path} is a folder; name a file in it")
    existing = next(place for place in (path, *path.absolute().parents) if place.exists())
    if existing != path and not existing.is_dir():
        raise InputError(f"{option} {path} cannot be made, because {existing} is not a folder")
    if not os.access(existing, os.W_OK):
        raise InputError(f"{option} {path} cannot be written, because {existing} is read-only")
    if any(_same_file(path, read) for read in reading):
        raise InputError(f"{option} would overwrite {path}, which is being read; name another file")
    if not may_replace_run and is_database(path):
        raise InputError(f"{option} would overwrite the run file {path}; name another file")


def require_folder(folder: Path, own_files: Iterable[str], *, may_replace: bool) -> None:
    """For an --out that gets several files or folders. Others in it are left alone."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out {folder} is a file; name a folder")
    require_writable(folder / "a file", "--out")
    if not may_replace and (taken := [name for name in own_files if (folder / name).exists()]):
        raise InputError(
            f"{folder / taken[0]} exists already; name another folder, or add --overwrite"
        )


def note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)


def warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


def conclude(
    summary: Summary,
    *,
    strict: bool = False,
    kernels: Collection[str] = (),
    devices: Collection[str] = (),
    is_shard: bool = False,
) -> None:
    """End the command with the exit code that its rows earn."""
    if summary.failed:
        raise typer.Exit(ExitCode.FAILED)
    # A kernel that one shard never runs may run in another.
    kernels, plugins = ((), {}) if is_shard else (kernels, given_plugins())
    if doubt := summary.doubt(strict=strict, kernels=kernels, plugins=plugins, devices=devices):
        sys.stdout.flush()
        raise NotEstablishedError(f"not established: {doubt}")
