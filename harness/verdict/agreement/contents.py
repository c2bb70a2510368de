"""Tells which bytes of a buffer are floats, and moves those by their last bits.

Many kernels take every buffer as bytes, and one buffer may hold several tensors. So where the
signature does not say, each block of a buffer is told by its look.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ....device.arguments import Argument, Image, Value, buffer_of, offset_of
from ....device.codegen.signatures import Parameter
from ....reference.tensors.tensor import Array

Type: TypeAlias = np.dtype[Any]

BLOCK_BYTES = 128
F16, F32, F64 = map(np.dtype, ("f2", "f4", "f8"))
_LEAST_SHARE = 0.75
_PIXELS = {"FLOAT": "f4", "HALF_FLOAT": "f2"}


class Nudge(NamedTuple):
    # For f32 and f64. An f16 always moves by one, which is much already.
    steps: int
    # Without one, every magnitude moves the same way.
    seed: int | None


# Each has its opposite, so that a value near a threshold crosses it. The larger steps stand for
# the few roundings by which a value inside the kernel may differ.
NUDGES = tuple(
    Nudge(sign * steps, seed) for steps, seed in ((1, 0), (32, None), (32, 1)) for sign in (1, -1)
)


def declared_type(name: str, pairs: Iterable[tuple[Argument, Parameter | None]]) -> Type | None:
    """That of a buffer's elements, if its parameters agree on one. Bytes may stand for anything."""
    types = {_element_type(*pair) for pair in pairs if buffer_of(pair[0]) == name}
    found = types.pop() if len(types) == 1 else None
    return found if found and found.itemsize > 1 else None


def padding_of(name: str, size: int, pairs: Iterable[tuple[Argument, Parameter | None]]) -> Array:
    """For each byte of a buffer, whether it only fills out a struct or a vector of three."""
    own = [
        (offset_of(given), p.layout if p else b"") for given, p in pairs if buffer_of(given) == name
    ]
    layout = own[0][1]
    if b"\0" not in layout or any(each != layout or start % len(layout) for start, each in own):
        return np.zeros(size, bool)
    return np.resize(np.frombuffer(layout, np.uint8) == 0, size)


def _element_type(argument: Argument, parameter: Parameter | None) -> Type | None:
    if isinstance(argument, Image):
        return np.dtype(_PIXELS.get(argument.pixels, "u1"))
    return parameter.numbers[0] if parameter and parameter.numbers else None


def in_blocks(data: Array) -> Array:
    """A row for each block, the last filled out with zeros."""
    spare = -len(data) % BLOCK_BYTES
    return (np.pad(data, (0, spare)) if spare else data).reshape(-1, BLOCK_BYTES)


def float_blocks(blocks: Array, declared: Type | None) -> dict[Type, Array]:
    """For each type, the blocks that may hold it."""
    if declared and declared.kind == "f":
        return {declared: np.ones(len(blocks), bool)}
    words = blocks.view(np.uint32)
    # Zeros and small integers say nothing either way.
    says = (words + np.uint32(1 << 20)) >> 21 != 0
    low, high = ((words >> shift & 31).astype(np.int8) for shift in (10, 26))
    # The low half of an f32 is random or zero, and not of the size of its high half.
    is_pair = (abs(low - high) <= 6) & (high < 31)
    is_constant = (words == words[:, :1]).all(1) & (words[:, 0] >> 16 != words[:, 0] & 0xFFFF)
    is_single = abs((words >> 23 & 255).astype(np.int16) - 127) <= 48
    is_double = abs((words[:, 1::2] >> 20 & 2047).astype(np.int16) - 1023) <= 48

    def mostly(fits: Array, counted: Array) -> Array:
        found: Array = (fits & counted).sum(1) >= np.maximum(1, _LEAST_SHARE * counted.sum(1))
        return found

    has_both = (words & 0x7FFF != 0) & (words & 0x7FFF0000 != 0)
    halves = mostly(is_pair, has_both) & ~is_constant & (high > 0).any(1)
    # The high half of a wider float has the look of a narrower one, so the low halves decide.
    is_varied = ((words[:, 1:] ^ words[:, :-1]) & 0xFFFF != 0).mean(1) > _LEAST_SHARE
    evens, odds = (mostly(is_single[:, n::2], says[:, n::2]) for n in (0, 1))
    singles = (evens | ~says[:, ::2].any(1)) & (odds | ~says[:, 1::2].any(1)) & says.any(1)
    is_wide = ~(halves & is_varied)
    doubles = mostly(is_double, says[:, 1::2]) & ~evens
    return {F16: halves, F32: singles & is_wide, F64: doubles & is_wide}


def nudged(data: Array, declared: Type | None, nudge: Nudge) -> Array:
    blocks = in_blocks(data).copy()
    left = np.ones(len(blocks), bool)
    # A block that may be of several types moves as the narrowest, which moves the others too.
    for dtype, chosen in float_blocks(blocks, declared).items():
        own, left = chosen & left, left & ~chosen
        blocks[own] = _moved(blocks[own].view(dtype), nudge).view(np.uint8)
    return blocks.ravel()[: len(data)]


def nudged_argument(argument: Argument, parameter: Parameter | None, nudge: Nudge) -> Argument:
    numbers = parameter.numbers if parameter and parameter.kind == "value" else None
    if not isinstance(argument, Value) or not numbers or numbers[0].kind != "f":
        return argument
    data = bytes.fromhex(argument.hex)
    if len(data) % numbers[0].itemsize:
        return argument
    return replace(argument, hex=_moved(np.frombuffer(data, numbers[0]), nudge).tobytes().hex())


def _moved(values: Array, nudge: Nudge) -> Array:
    """Zeros, denormals and what is not finite stay, and so do the integers that look like them."""
    bits = values.view(f"i{values.itemsize}")
    steps = np.full((), np.sign(nudge.steps) if values.dtype == F16 else nudge.steps, bits.dtype)
    if nudge.seed is not None:
        signs = np.random.default_rng(nudge.seed).integers(0, 2, bits.shape, np.int8) * 2 - 1
        steps = steps * signs
    moved = (bits + steps).view(values.dtype)
    with np.errstate(invalid="ignore"):
        is_normal = np.isfinite(values) & (abs(values) >= np.finfo(values.dtype).tiny)
    return np.where(is_normal & np.isfinite(moved), moved, values)
