"""The one builder of the command lines that run a failure, or a sweep, again.

Files have absolute paths there, so that a line works from any folder.
"""

from collections.abc import Iterator, Sequence
from os.path import isfile
from pathlib import Path
from typing import NamedTuple

from ...device.runtime.timing import Cache, Timer
from ...device.select.selector import Candidate
from ...reference.op import Op
from ..cases.fuzzed import Fuzzed
from ..cases.importers.benchdnn import PREFIX as BENCHDNN
from ..cases.overrides import Overrides
from ..cases.suites import SUITES
from ..cases.traces.captured import Captured
from ..cases.traces.listing import trace_source
from ..common.text import command_line
from ..workers.parent.device import Device
from .settings import Settings

_TRIAGE_OUT = ("--out", "triage")


def _absolute(file: str | Path) -> str:
    return str(Path(file).absolute())


def _plugins(settings: Settings) -> Iterator[str]:
    for plugin in settings.registry.plugins:
        if not plugin.is_installed:
            yield from ("--plugin", str(plugin.file))


def _line(
    command: str, op: Op, candidate: Candidate, device: Device, settings: Settings, *more: str
) -> str:
    if isinstance(op, Captured):
        # It has its own kernel and data.
        words = ["clverify", "sweep" if command == "run" else command, _absolute(op.id)]
        words += device.options
        return command_line([*words, *more, *_limits(settings)])
    words = ["clverify", command, op.id, "--kernel", candidate.kernel]
    # `bench` can name a variant only through the file that chose it.
    if command != "bench" and candidate.variant:
        words += ["--variant", candidate.variant]
    elif command == "bench" and candidate.tuned and settings.tuning:
        words += ["--tuning", _absolute(settings.tuning.path)]
    if settings.selector.reorder_inputs:
        words.append("--input-reorder")
    if declared := settings.selector.arithmetic:
        words += ["--arithmetic", ",".join(declared.names)]
    words += [*_plugins(settings), *device.options]
    if settings.given:
        words += ["--inputs", _absolute(settings.given.path)]
    else:
        words += ["--seed", str(settings.seed)]
    return command_line([*words, *more, *_limits(settings)])


def _limits(settings: Settings) -> Iterator[str]:
    if settings.repeats is not None:
        yield from ("--repeats", str(settings.repeats))
    if settings.timeout:
        yield from ("--timeout", f"{settings.timeout:g}")


class Replay(NamedTuple):
    run: str
    # The user's own inputs cannot be shrunk.
    triage: str | None


def replay_of_check(
    op: Op, candidate: Candidate, device: Device, settings: Settings, pattern: str | None
) -> Replay:
    data = (
        ("--pattern", pattern)
        if pattern and not settings.given and not isinstance(op, Captured)
        else ()
    )
    run, triage = (
        _line(name, op, candidate, device, settings, *data) for name in ("run", "triage")
    )
    return Replay(run, None if settings.given else f"{triage} {command_line(_TRIAGE_OUT)}")


def replay_of_timing(
    op: Op, candidate: Candidate, device: Device, settings: Settings, timer: Timer, cache: Cache
) -> str:
    more = [] if timer is Timer.DEVICE else ["--timer", timer]
    more += [] if cache is Cache.WARM else ["--cache", cache]
    return _line("bench", op, candidate, device, settings, *more)


def replay_of_fuzzing(case: Fuzzed, device: Device, settings: Settings) -> str:
    """Each has a folder of its own, so that several can be run."""
    subject, name = case.id, str(case.number)
    if file := case.file:
        subject, name = _absolute(file), file.parent.name if file.stem == "kernel" else file.stem
    words = ["clverify", "fuzz", subject, *_plugins(settings), *device.options, *_limits(settings)]
    return command_line([*words, "--out", f"replayed-{name}"])


def replay_of_probe(subject: str, device: Device) -> str:
    return command_line(["clverify", "triage", subject, *device.options, *_TRIAGE_OUT])


def timing_command(
    sources: Sequence[str | Path],
    overrides: Overrides,
    devices: Sequence[Device],
    settings: Settings,
) -> str:
    """The benchmark of a sweep's selected kernels."""
    words = ["clverify", "bench", *map(_absolute_source, sources), *overrides.options()]
    words += ["--kernel", ",".join(settings.kernels)] if settings.kernels else ["--selected-only"]
    words += _selection(settings)
    if settings.max_launch_ms:
        words += ["--max-launch-ms", f"{settings.max_launch_ms:g}"]
    if devices:
        words += [*devices[0].options[:-1], ",".join(each.id for each in devices)]
    return command_line([*words, *_plugins(settings), *_limits(settings), "--out", "bench.db"])


def _selection(settings: Settings) -> Iterator[str]:
    selector = settings.selector
    lists = {
        "force": selector.force,
        "deny": selector.deny,
        "arithmetic": selector.arithmetic.names,
    }
    for option, names in lists.items():
        yield from (f"--{option}", ",".join(names)) if names else ()
    if not selector.reorder_weights:
        yield "--no-weights-reorder"
    if selector.reorder_inputs is not None:
        yield "--input-reorder" if selector.reorder_inputs else "--no-input-reorder"
    if settings.tuning:
        yield from ("--tuning", _absolute(settings.tuning.path))


def _absolute_source(source: str | Path) -> str:
    text = str(source)
    if text.lower().startswith(BENCHDNN):
        prefix, op, file = text.split(":", 2)
        return f"{prefix}:{op}:{_absolute(Path(file).expanduser())}"
    is_file = isinstance(source, Path) or (isfile(text) and text not in SUITES)  # noqa: PTH113 (Path.is_file raises on a long case)
    return _absolute(text) if is_file or trace_source(text) else text
