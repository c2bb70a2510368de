"""What a launch may pass to a kernel, as plain data."""

from dataclasses import KW_ONLY, dataclass, replace
from math import prod
from operator import index
from typing import Any, TypeAlias

from ..reference.errors import choose
from ..reference.tensors.dtypes import DType

# OpenCL's names, less their CL_. Each has its number, and its channels or their bytes.
CHANNEL_ORDERS = {
    "R": (0x10B0, 1),
    "A": (0x10B1, 1),
    "RG": (0x10B2, 2),
    "RA": (0x10B3, 2),
    "RGBA": (0x10B5, 4),
    "BGRA": (0x10B6, 4),
    "ARGB": (0x10B7, 4),
    "INTENSITY": (0x10B8, 1),
    "LUMINANCE": (0x10B9, 1),
}
CHANNEL_TYPES = {
    "SNORM_INT8": (0x10D0, 1),
    "SNORM_INT16": (0x10D1, 2),
    "UNORM_INT8": (0x10D2, 1),
    "UNORM_INT16": (0x10D3, 2),
    "SIGNED_INT8": (0x10D7, 1),
    "SIGNED_INT16": (0x10D8, 2),
    "SIGNED_INT32": (0x10D9, 4),
    "UNSIGNED_INT8": (0x10DA, 1),
    "UNSIGNED_INT16": (0x10DB, 2),
    "UNSIGNED_INT32": (0x10DC, 4),
    "HALF_FLOAT": (0x10DD, 2),
    "FLOAT": (0x10DE, 4),
}
# In the order of their numbers.
ADDRESSING_MODES = ("none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat")
FILTER_MODES = ("nearest", "linear")
# Each as its type in OpenCL C has it, with its number of extents.
IMAGE_KINDS = {"1d_buffer": 1, "1d": 1, "2d": 2, "1d_array": 2, "3d": 3, "2d_array": 3}
_CHANNEL_TYPE_OF = {
    "f32": "FLOAT",
    "f16": "HALF_FLOAT",
    **{f"i{bits}": f"SIGNED_INT{bits}" for bits in (8, 16, 32)},
    **{f"u{bits}": f"UNSIGNED_INT{bits}" for bits in (8, 16, 32)},
    "bf16": "UNSIGNED_INT16",
    "bool": "UNSIGNED_INT8",
}


@dataclass(frozen=True)
class Scalar:
    dtype: DType
    value: float


@dataclass(frozen=True)
class Value:
    """Anything else that is passed by value, such as a vector or a struct."""

    hex: str


@dataclass(frozen=True)
class LocalMemory:
    size: int


@dataclass(frozen=True)
class SubBuffer:
    """Bytes of a tensor's memory, by default all from `offset` on."""

    tensor: str
    offset: int
    size: int | None = None


@dataclass(frozen=True)
class Image:
    """A tensor's memory as rows of pixels: an `image2d_t`, or with no height `image1d_buffer_t`."""

    tensor: str | SubBuffer
    width: int
    height: int | None = None
    _: KW_ONLY
    # A channel's dtype, by default the tensor's, or one of OpenCL's types such as "unorm_int8".
    pixels: str = ""
    order: str = "RGBA"
    depth: int | None = None
    # For the types that the extents do not imply: "1d", "1d_array" and "2d_array".
    kind: str = ""
    # It has memory of its own, which is filled before a launch and, unless this, read back after.
    is_read_only: bool = False

    def __post_init__(self) -> None:
        kind = self.kind or ("1d_buffer", "2d", "3d")[len(self.extents) - 1]
        if IMAGE_KINDS[choose(kind, IMAGE_KINDS, "kind of image")] != len(self.extents):
            raise ValueError(f"an image{kind}_t cannot have the extents {self.extents}")
        if min(self.extents) < 1:
            raise ValueError(f"an image cannot have the extents {self.extents}")
        pixels = str(self.pixels).lower()
        if pixels:
            choose(pixels, [*_CHANNEL_TYPE_OF, *map(str.lower, CHANNEL_TYPES)], "type of pixel")
        given = {name: vars(self)[name] for name in ("width", "height", "depth")}
        vars(self).update(
            {name: index(extent) for name, extent in given.items() if extent is not None},
            kind=kind,
            pixels=_CHANNEL_TYPE_OF.get(pixels, pixels.upper()),
            order=choose(self.order.upper(), CHANNEL_ORDERS, "channel order"),
        )

    @property
    def extents(self) -> tuple[int, ...]:
        return tuple(each for each in (self.width, self.height, self.depth) if each is not None)

    @property
    def size(self) -> int:
        """In bytes."""
        return prod(self.extents) * CHANNEL_ORDERS[self.order][1] * CHANNEL_TYPES[self.pixels][1]


@dataclass(frozen=True, kw_only=True)
class Sampler:
    addressing: str = "clamp"
    filter: str = "nearest"
    normalised: bool = False

    def __post_init__(self) -> None:
        choose(self.addressing, ADDRESSING_MODES, "addressing mode")
        choose(self.filter, FILTER_MODES, "filter")


# A string names a buffer, and None is a null pointer.
Argument: TypeAlias = str | Scalar | Value | LocalMemory | SubBuffer | Image | Sampler | None


def buffer_of(argument: object) -> str | None:
    """The name of the buffer whose memory it passes."""
    if isinstance(argument, Image | SubBuffer):
        return buffer_of(argument.tensor)
    return argument if isinstance(argument, str) else None


def offset_of(argument: object) -> int:
    """Where in that buffer it starts."""
    if isinstance(argument, Image):
        return offset_of(argument.tensor)
    return argument.offset if isinstance(argument, SubBuffer) else 0


def moved_to(argument: Any, buffer: str) -> Any:
    """The argument, on another buffer."""
    if isinstance(argument, Image | SubBuffer):
        return replace(argument, tensor=moved_to(argument.tensor, buffer))
    return buffer


def from_record(record: Any) -> Argument:
    """The inverse of `dataclasses.asdict`. Each kind is known by a field."""
    if not isinstance(record, dict):
        return None if record is None else str(record)
    if "width" in record:
        fields: dict[str, Any] = record | {"tensor": from_record(record["tensor"])}
        return Image(**fields)
    if "dtype" in record:
        return Scalar(DType(record["dtype"]), record["value"])
    kinds = {"offset": SubBuffer, "size": LocalMemory, "hex": Value, "filter": Sampler}
    argument: Argument = next(kind for name, kind in kinds.items() if name in record)(**record)
    return argument
