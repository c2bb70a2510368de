"""The cases that `APP.trace`, `APP.trace:KERNEL` or `APP.trace:KERNEL:DIGEST` names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import msgspec

from ....device import arguments as passed
from ....device.plan import Launch, Program
from ....reference.errors import InputError, choose, quoted
from ....reference.op import Op
from ...common.text import counted
from .captured import Captured
from .file import Stored, Trace, damaged, is_trace, read_stored, read_trace
from .records import (
    BufferArgument,
    ImageArgument,
    LaunchRecord,
    LocalArgument,
    MissRecord,
    RecordedArgument,
    SamplerArgument,
    ValueArgument,
)

_MOST_NAMED = 5
# The headers are in place, and a path may have a user's name.
_INCLUDE_FOLDER = re.compile(r"""(?<!\S)-I\s*("[^"]*"|'[^']*'|\S+)""")
# OpenCL's numbers for the first addressing mode and the first filter.
_FIRST_ADDRESSING, _FIRST_FILTER = 0x1130, 0x1140
_ORDERS, _TYPES = (
    {number: name for name, (number, _) in table.items()}
    for table in (passed.CHANNEL_ORDERS, passed.CHANNEL_TYPES)
)


class TraceSource(NamedTuple):
    path: Path
    kernel: str = ""
    digest: str = ""


@dataclass
class _Contents:
    by_kernel: dict[str, dict[str, Captured]] = field(default_factory=dict)
    misses: list[MissRecord] = field(default_factory=list)


class _NotReplayedError(Exception):
    pass


def trace_source(source: str | Path) -> TraceSource | None:
    parts = [source] if isinstance(source, Path) else source.strip().split(":")
    # A path may have colons too.
    for kept in range(len(parts), max(0, len(parts) - 3), -1):
        path = Path(":".join(map(str, parts[:kept])))
        with suppress(OSError, ValueError):  # a long case is no file's name
            if is_trace(path):
                return TraceSource(path, *(str(each).strip() for each in parts[kept:]))
    return None


def captured_cases(source: TraceSource) -> list[Captured]:
    contents = _contents(source.path)
    if not contents.by_kernel:
        why = f"; {next(miss_lines(contents.misses))}" if contents.misses else ""
        raise InputError(f"{source.path} holds no launch that can be replayed{why}")
    if not source.kernel:
        return [each for own in contents.by_kernel.values() for each in own.values()]
    own = contents.by_kernel[choose(source.kernel, contents.by_kernel, "captured kernel")]
    if source.digest and source.digest not in own:
        raise InputError(
            f"{source.path} has no launch {quoted(source.digest)} of {source.kernel}; "
            "if it was captured anew, name it without that"
        )
    return [own[source.digest]] if source.digest else list(own.values())


def captured_kernels(sources: Iterable[str | Path]) -> list[str]:
    found = filter(None, map(trace_source, sources))
    return list(dict.fromkeys(case.kernel for each in found for case in captured_cases(each)))


def trace_notes(source: TraceSource) -> list[str]:
    misses = () if source.kernel else _contents(source.path).misses
    return [f"{source.path}: {line}" for line in miss_lines(misses)]


def miss_lines(misses: Iterable[MissRecord]) -> Iterator[str]:
    by_reason = defaultdict(list)
    for each in dict.fromkeys(misses):
        by_reason[each.reason].append(each.subject)
    for reason, names in by_reason.items():
        more = f" and {counted(len(names) - _MOST_NAMED, 'other')}" if names[_MOST_NAMED:] else ""
        text = f"left out {', '.join(names[:_MOST_NAMED])}{more}, since {reason}"
        yield "".join(each if each.isprintable() else "?" for each in text)


def require_no_captured(cases: Iterable[Op], what: str) -> None:
    if found := next((each for each in cases if isinstance(each, Captured)), None):
        raise InputError(f"{what} does not take a trace; leave {found.path.name} out")


def _contents(path: Path) -> _Contents:
    whole, here = Path(os.path.abspath(path)), Path.cwd()  # noqa: PTH100 (a link keeps its name)
    status = path.stat() if path.is_file() else None
    # An id does not depend on how the path was spelt.
    shown = whole.relative_to(here) if whole.is_relative_to(here) else whole
    return _read(shown, whole, status and (status.st_size, status.st_mtime_ns, status.st_ino))


@lru_cache(maxsize=16)
def _read(shown: Path, whole: Path, _version: object) -> _Contents:
    trace = read_trace(shown)
    contents, programs = _Contents(misses=trace.misses), dict[tuple[int, int], Program]()
    for record in trace.launches:
        try:
            if (key := (record.source, record.options)) not in programs:
                programs[key] = _program(trace, record)
            launch, memory = _launch(trace, record)
        except _NotReplayedError as reason:
            contents.misses.append(MissRecord(record.kernel, str(reason)))
            continue
        except (LookupError, ValueError) as error:
            raise damaged(shown, f"a launch of {record.kernel} does not fit its data") from error
        given = (trace.blobs[record.source], trace.blobs[record.options], *(m[0] for m in memory))
        sizes = record.global_size, record.local_size, record.global_offset
        identity = sizes, record.arguments, [(each.size, each.checksum) for each in given]
        digest = sha256(msgspec.json.encode(identity)).hexdigest()[:10]
        case = Captured(
            label=f"{shown}:{record.kernel}:{digest}",
            path=whole,
            program=programs[key],
            launch=launch,
            memory=memory,
            device=record.device,
        )
        contents.by_kernel.setdefault(record.kernel, {}).setdefault(digest, case)
    return contents


def _program(trace: Trace, record: LaunchRecord) -> Program:
    # Only comments leave ASCII, and some programs count a string's final zero.
    source, options = (
        read_stored(trace.path, trace.blobs[blob]).decode("utf-8-sig", "replace").replace("\0", "")
        for blob in (record.source, record.options)
    )
    options = _INCLUDE_FOLDER.sub("", options)
    return Program(f'#line 1 "program.cl"\n{source}\n', (options,) if options.strip() else ())


def _launch(trace: Trace, record: LaunchRecord) -> tuple[Launch, tuple[tuple[Stored, Stored], ...]]:
    memory = tuple((trace.blobs[each.before], trace.blobs[each.after]) for each in record.memory)
    if not memory:
        raise _NotReplayedError("it has no memory to judge")
    sizes = [before.size for before, _ in memory]
    arguments = tuple(_argument(each, sizes) for each in record.arguments)
    ranks = {len(each) for each in (record.global_size, record.local_size, record.global_offset)}
    is_used = {passed.buffer_of(each) for each in arguments} >= set(map(str, range(len(memory))))
    if not is_used or len(ranks - {0}) > 1 or sizes != [after.size for _, after in memory]:
        raise ValueError
    offset = record.global_offset if any(record.global_offset) else ()
    launch = Launch(
        0, record.kernel, record.global_size, record.local_size, arguments, False, offset
    )
    return launch, memory


def _argument(record: RecordedArgument, sizes: Sequence[int]) -> passed.Argument:
    match record:
        case ValueArgument(digits):
            return passed.Value(digits)
        case LocalArgument(size):
            return passed.LocalMemory(size)
        case BufferArgument(memory, offset, size):
            return _region(memory, offset, size, sizes)
        case SamplerArgument():
            return passed.Sampler(
                addressing=_mode(passed.ADDRESSING_MODES, record.addressing - _FIRST_ADDRESSING),
                filter=_mode(passed.FILTER_MODES, record.filter - _FIRST_FILTER),
                normalised=record.normalised,
            )
    return _image(record, sizes)


def _mode(modes: Sequence[str], place: int) -> str:
    if not 0 <= place < len(modes):
        raise _NotReplayedError("it has a sampler with a vendor's own mode")
    return modes[place]


def _region(memory: int, offset: int, size: int, sizes: Sequence[int]) -> str | passed.SubBuffer:
    if offset + size > sizes[memory]:
        raise ValueError
    return str(memory) if size == sizes[memory] else passed.SubBuffer(str(memory), offset, size)


def _image(record: ImageArgument, sizes: Sequence[int]) -> passed.Image:
    if record.order not in _ORDERS or record.channel_type not in _TYPES:
        raise _NotReplayedError("it has an image of a packed, sRGB or depth format")
    _, height, depth = (*record.extents, None, None)[:3]
    pixels, order = _TYPES[record.channel_type], _ORDERS[record.order]
    image = passed.Image(
        "", record.extents[0], height, depth=depth, kind=record.type, pixels=pixels, order=order
    )
    return replace(image, tensor=_region(record.memory, record.offset, image.size, sizes))
