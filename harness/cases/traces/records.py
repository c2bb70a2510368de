"""What a trace's records say. The capturing library writes them as JSON."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

# Where in the file a record of plain bytes starts.
Blob: TypeAlias = Annotated[int, Meta(ge=0)]
_Count: TypeAlias = Annotated[int, Meta(ge=0, le=1 << 48)]
_Size: TypeAlias = Annotated[int, Meta(ge=1, le=1 << 48)]
_Name: TypeAlias = Annotated[str, Meta(pattern=r"^[A-Za-z_$][A-Za-z0-9_$]*\Z", max_length=4096)]


class _Argument(Struct, frozen=True, tag_field="kind"):
    pass


class ValueArgument(_Argument, frozen=True, tag="value"):
    hex: Annotated[str, Meta(pattern=r"^([0-9a-f]{2})+\Z")]


class LocalArgument(_Argument, frozen=True, tag="local"):
    """A size with no value. For a pointer to global memory, that is one way to say null."""

    size: _Size


class BufferArgument(_Argument, frozen=True, tag="buffer"):
    # Its place in the launch's `memory`, and the part of that which it covers.
    memory: _Count
    offset: _Count
    size: _Size


class ImageArgument(_Argument, frozen=True, tag="image"):
    """Its pixels lie in its memory with no gap between rows. Only a `1d_buffer` may share that."""

    memory: _Count
    offset: _Count
    type: Literal["1d", "1d_buffer", "1d_array", "2d", "2d_array", "3d"]
    # The width first. The last of an array is its number of images.
    extents: Annotated[tuple[_Size, ...], Meta(min_length=1, max_length=3)]
    # OpenCL's own numbers, here and in a sampler.
    order: int
    channel_type: int


class SamplerArgument(_Argument, frozen=True, tag="sampler"):
    normalised: bool
    addressing: int
    filter: int


RecordedArgument: TypeAlias = (
    ValueArgument | LocalArgument | BufferArgument | ImageArgument | SamplerArgument
)


class Memory(Struct, frozen=True):
    """Arguments that overlap share one, which reaches from the first's start to the last's end."""

    before: Blob
    after: Blob


class RecordedDevice(Struct, frozen=True):
    platform: str
    name: str
    driver_version: str


class LaunchRecord(Struct, frozen=True):
    kernel: _Name
    # A program's strings, joined.
    source: Blob
    options: Blob
    device: RecordedDevice
    global_size: Annotated[tuple[_Size, ...], Meta(min_length=1, max_length=3)]
    # These two are empty where the program gave none.
    local_size: tuple[_Size, ...]
    global_offset: tuple[_Count, ...]
    arguments: tuple[RecordedArgument, ...]
    memory: tuple[Memory, ...]


class MissRecord(Struct, frozen=True):
    """Something that could not be recorded. A process says each only once."""

    # A kernel's name, or what else it was.
    subject: str
    # Goes on from "since", as in "it uses shared virtual memory".
    reason: str
