"""Reads a trace file.

After its header come records, each with a checksum. A writer adds some under a lock, and only then
raises the length in the header. So whenever a program is killed, all within that length is whole.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO, NamedTuple
from zlib import crc32

import msgspec

from ....reference.errors import InputError
from .records import LaunchRecord, MissRecord

TRACE_FORMAT = 1
SUFFIX = ".trace"
MAGIC = b"clverify trace\n\0"
# The magic, the format, four zero bytes, and the length of all that is whole.
HEADER = struct.Struct("<16sI4xQ")
# The kind, the CRC-32 of the payload, and its size.
_RECORD = struct.Struct("<IIQ")
_MOST_JSON_BYTES = 1 << 20
_PART_BYTES = 1 << 22


class _Kind(IntEnum):
    BYTES = 1
    LAUNCH = 2
    MISS = 3


class Stored(NamedTuple):
    """Some bytes of a trace."""

    start: int
    size: int
    checksum: int


@dataclass
class Trace:
    path: Path
    launches: list[LaunchRecord] = field(default_factory=list)
    misses: list[MissRecord] = field(default_factory=list)
    # By where each one's record starts.
    blobs: dict[int, Stored] = field(default_factory=dict)


def damaged(path: Path, how: str) -> InputError:
    return InputError(f"{path} is damaged: {how}; copy or capture it again")


def is_trace(path: Path) -> bool:
    """By its name or its first bytes."""
    if path.suffix.lower() == SUFFIX or not path.is_file():
        return path.suffix.lower() == SUFFIX
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def empty_trace() -> bytes:
    return HEADER.pack(MAGIC, TRACE_FORMAT, HEADER.size)


def read_trace(path: Path) -> Trace:
    """Every checksum is tested, but no memory is kept."""
    if not path.is_file():
        raise InputError(f"there is no trace {path}; `clverify capture` writes one")
    trace = Trace(path)
    with path.open("rb") as file:
        for place, kind, stored in _records(file, path):
            if kind == _Kind.BYTES:
                trace.blobs[place] = stored
                continue
            if kind not in list(_Kind) or stored.size > _MOST_JSON_BYTES:
                raise damaged(path, f"the record at byte {place:,} is of no known kind")
            file.seek(stored.start)
            # A driver's name for its device may be in any encoding.
            text = file.read(stored.size).decode(errors="replace")
            try:
                if kind == _Kind.LAUNCH:
                    trace.launches.append(msgspec.json.decode(text, type=LaunchRecord))
                else:
                    trace.misses.append(msgspec.json.decode(text, type=MissRecord))
            except (msgspec.DecodeError, RecursionError) as error:
                raise damaged(path, f"the record at byte {place:,} is invalid ({error})") from None
    return trace


def read_stored(path: Path, stored: Stored) -> bytes:
    with path.open("rb") as file:
        file.seek(stored.start)
        data = file.read(stored.size)
    if crc32(data) != stored.checksum:
        raise InputError(f"{path} changed while it was in use; run the command again")
    return data


def _whole_length(file: BinaryIO, path: Path) -> int:
    header = file.read(HEADER.size)
    if not header.startswith(MAGIC):
        raise InputError(f"{path} is not a trace from `clverify capture`")
    if len(header) < HEADER.size:
        raise damaged(path, "it ends within its header")
    _, number, length = HEADER.unpack(header)
    if number > TRACE_FORMAT:
        raise InputError(f"{path} has trace format {number}; upgrade clverify to read it")
    if not number or length < HEADER.size:
        raise damaged(path, "its header is invalid")
    if (size := path.stat().st_size) < length:
        raise damaged(path, f"it ends after {size:,} of its {length:,} bytes")
    return int(length)


def _records(file: BinaryIO, path: Path) -> Iterator[tuple[int, int, Stored]]:
    length, place = _whole_length(file, path), HEADER.size
    while place < length:
        file.seek(place)
        kind, checksum, size = _RECORD.unpack(file.read(_RECORD.size).ljust(_RECORD.size))
        start, found = place + _RECORD.size, 0
        if start + size > length:
            raise damaged(path, f"the record at byte {place:,} reaches past the end")
        for done in range(0, size, _PART_BYTES):
            found = crc32(file.read(min(_PART_BYTES, size - done)), found)
        if found != checksum:
            raise damaged(path, f"the record at byte {place:,} does not match its checksum")
        yield place, kind, Stored(start, size, checksum)
        place = start + size
