"""GGUF's block formats. The fields have the names that ggml gives them."""

from typing import Any

import numpy as np

from ..tensor import Array
from .format import BlockFormat, Codes, unpacked

_HALF = "<f2"
_NON_LINEAR = np.array(
    [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113], np.int8
)
# Twice each value of a float with a sign, two bits of exponent and one of fraction.
_DOUBLED_FP4 = np.array([0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12], np.int8)


def _nibbles(blocks: Array) -> Array:
    return unpacked(blocks["qs"], 4, 16)


def _five_bits(blocks: Array) -> Array:
    return np.asarray(_nibbles(blocks) | np.unpackbits(blocks["qh"], -1, bitorder="little") << 4)


def _times(scale: Array, factors: Array) -> Array:
    """A block's scale times each of its groups' small factors, which f32 holds exactly."""
    return np.asarray(scale.astype(np.float32)[:, None] * factors)


def _with_minima(blocks: Array, codes: Array) -> Codes:
    """Twelve bytes hold eight scales and eight minima of six bits each."""
    first, last = blocks["scales"][:, :8], unpacked(blocks["scales"][:, 8:], 4, 4)
    early, late = first & 63, last | first >> 6 << 4
    scales, minima = (np.hstack([early[:, n : n + 4], late[:, n : n + 4]]) for n in (0, 4))
    return Codes(codes, _times(blocks["d"], scales), offsets=-_times(blocks["dmin"], minima))


def _six_bits(low: Array, high: Array) -> Array:
    return np.asarray((low | high << 4).view(np.int8) - 32)


class Q40(BlockFormat):
    name = "q4_0"
    fields = [("d", _HALF), ("qs", "u1", 16)]

    def decode(self, blocks: Array) -> Codes:
        return Codes(_nibbles(blocks), blocks["d"], zeros=8)


class Q41(BlockFormat):
    name = "q4_1"
    fields = [("d", _HALF), ("m", _HALF), ("qs", "u1", 16)]

    def decode(self, blocks: Array) -> Codes:
        return Codes(_nibbles(blocks), blocks["d"], offsets=blocks["m"])


class Q50(BlockFormat):
    name = "q5_0"
    fields = [("d", _HALF), ("qh", "u1", 4), ("qs", "u1", 16)]

    def decode(self, blocks: Array) -> Codes:
        return Codes(_five_bits(blocks), blocks["d"], zeros=16)


class Q51(BlockFormat):
    name = "q5_1"
    fields = [("d", _HALF), ("m", _HALF), ("qh", "u1", 4), ("qs", "u1", 16)]

    def decode(self, blocks: Array) -> Codes:
        return Codes(_five_bits(blocks), blocks["d"], offsets=blocks["m"])


class Q80(BlockFormat):
    name = "q8_0"
    fields = [("d", _HALF), ("qs", "i1", 32)]

    def decode(self, blocks: Array) -> Codes:
        return Codes(blocks["qs"], blocks["d"])


class Q2K(BlockFormat):
    name = "q2_k"
    block = 256
    fields = [("scales", "u1", 16), ("qs", "u1", 64), ("d", _HALF), ("dmin", _HALF)]

    def decode(self, blocks: Array) -> Codes:
        scales = _times(blocks["d"], blocks["scales"] & 15)
        minima = _times(blocks["dmin"], blocks["scales"] >> 4)
        return Codes(unpacked(blocks["qs"], 2, 32), scales, offsets=-minima)


class Q3K(BlockFormat):
    name = "q3_k"
    block = 256
    fields = [("hmask", "u1", 32), ("qs", "u1", 64), ("scales", "u1", 12), ("d", _HALF)]

    def decode(self, blocks: Array) -> Codes:
        codes = unpacked(blocks["qs"], 2, 32) | unpacked(blocks["hmask"], 1, 32) << 2
        packed = blocks["scales"]
        scales = _six_bits(unpacked(packed[:, :8], 4, 8), unpacked(packed[:, 8:], 2, 4))
        return Codes(codes, _times(blocks["d"], scales), zeros=4)


class Q4K(BlockFormat):
    name = "q4_k"
    block = 256
    fields = [("d", _HALF), ("dmin", _HALF), ("scales", "u1", 12), ("qs", "u1", 128)]

    def decode(self, blocks: Array) -> Codes:
        return _with_minima(blocks, unpacked(blocks["qs"], 4, 32))


class Q5K(BlockFormat):
    name = "q5_k"
    block = 256
    fields = [*Q4K.fields[:3], ("qh", "u1", 32), ("qs", "u1", 128)]

    def decode(self, blocks: Array) -> Codes:
        codes = unpacked(blocks["qs"], 4, 32) | unpacked(blocks["qh"], 1, 32) << 4
        return _with_minima(blocks, codes)


class Q6K(BlockFormat):
    name = "q6_k"
    block = 256
    fields = [("ql", "u1", 128), ("qh", "u1", 64), ("scales", "i1", 16), ("d", _HALF)]

    def decode(self, blocks: Array) -> Codes:
        codes = unpacked(blocks["ql"], 4, 64) | unpacked(blocks["qh"], 2, 32) << 4
        return Codes(codes, _times(blocks["d"], blocks["scales"]), zeros=32)


class Iq4Nl(BlockFormat):
    name = "iq4_nl"
    fields = Q40.fields

    def decode(self, blocks: Array) -> Codes:
        return Codes(_NON_LINEAR.take(_nibbles(blocks)), blocks["d"])


class Iq4Xs(BlockFormat):
    name = "iq4_xs"
    block = 256
    fields = [("d", _HALF), ("scales_h", "u1", 2), ("scales_l", "u1", 4), ("qs", "u1", 128)]

    def decode(self, blocks: Array) -> Codes:
        scales = _six_bits(unpacked(blocks["scales_l"], 4, 1), unpacked(blocks["scales_h"], 2, 1))
        return Codes(_NON_LINEAR.take(_nibbles(blocks)), _times(blocks["d"], scales))


class Mxfp4(BlockFormat):
    name = "mxfp4"

    @property
    def structure(self) -> np.dtype[Any]:
        from ml_dtypes import float8_e8m0fnu  # slow to import

        return np.dtype([("e", float8_e8m0fnu), ("qs", "u1", 16)])

    def decode(self, blocks: Array) -> Codes:
        # As in ggml, the exponent 255 is a number like the others, and not NaN.
        halved = 2.0 ** (blocks["e"].view(np.uint8).astype(np.float64) - 128)
        return Codes(_DOUBLED_FP4.take(_nibbles(blocks)), halved)


GGUF_FORMATS = tuple(
    each() for each in (Q40, Q41, Q50, Q51, Q80, Q2K, Q3K, Q4K, Q5K, Q6K, Iq4Nl, Iq4Xs, Mxfp4)
)
