"""Test data for 8-bit products with zero points. Values are drawn as distances from those."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import floor, log2, sqrt
from typing import TypeAlias

import numpy as np

from ...data.patterns import (
    TYPICAL,
    Arrays,
    Draw,
    Pattern,
    Random,
    among,
    constant,
    fill,
    fill_regions,
    integers,
    normal,
    signed,
    uniform,
)
from ...tensors.blocks import BLOCK_ELEMENTS, Region, extents
from ...tensors.dtypes import DType
from ...tensors.tensor import Array, Tensor
from .dot_product_data import dot_product_patterns
from .quantised_product import QuantisedProduct

# Where a zero point lies, counted from its type's least value. None of these is 0 in i8 or in u8.
_Span: TypeAlias = tuple[int, int]
_BELOW_MIDDLE, _ABOVE_MIDDLE, _BOTTOM, _TOP = (72, 120), (136, 184), (1, 8), (247, 254)
# The output's steps that a typical sum comes to.
_TYPICAL_STEPS = 48


@dataclass(frozen=True)
class _Operand:
    zero: _Span
    distances: Draw


def product_patterns(op: QuantisedProduct) -> list[Pattern]:
    if not op.affine:
        return dot_product_patterns(op)
    essential = ("signs", "large_sums", TYPICAL)
    return [
        Pattern(name, partial(make, op), name in essential)
        for name, make in _PATTERNS.items()
        if op.requantises or not name.endswith("_limit")
    ]


def _zero_points(tensor: Tensor, span: _Span, random: Random) -> Array:
    least, _ = tensor.dtype.limits
    return fill(tensor, integers(random, least + span[0], least + span[1]))


def _around(tensor: Tensor, zero: Array, distances: Draw) -> tuple[Array, float, float]:
    """The tensor, and the mean and the root mean square of the distances that its type held."""
    zeros = np.broadcast_to(zero, tensor.shape)

    def values(region: Region) -> Array:
        shifted = np.rint(distances(extents(region))) + zeros[region].astype(np.int16)
        return np.asarray(shifted.clip(*tensor.dtype.limits))

    array = fill_regions(tensor, values)
    held = array.flat[:BLOCK_ELEMENTS].astype(np.float64) - zeros.flat[:BLOCK_ELEMENTS]
    return array, held.mean(), sqrt(np.square(held).mean())


def _layer(
    op: QuantisedProduct,
    random: Random,
    data: _Operand,
    weights: _Operand,
    *,
    exact: bool,
    gain: float = 1,
) -> Arrays:
    """With scales that bring the sums to most of the 8-bit range, times `gain`."""
    tensors = op.input_tensors
    spans = {"input_zero": data.zero, "weights_zero": weights.zero, "output_zero": _ABOVE_MIDDLE}
    arrays = {
        n: _zero_points(tensors[n], span, random) for n, span in spans.items() if n in tensors
    }
    if op.requantises:
        # Only an odd one changes a tie when it is added before the rounding.
        arrays["output_zero"][::2] |= 1
    weights_zero = op.by_channel(arrays.get("weights_zero", np.zeros(1)))
    arrays[op.source], mean, size = _around(
        tensors[op.source], arrays["input_zero"], data.distances
    )
    arrays[op.factor], weights_mean, weights_size = _around(
        tensors[op.factor], weights_zero, weights.distances
    )
    spread = sqrt(op.terms) * size * weights_size + op.terms * abs(mean * weights_mean)
    # An exact pattern's sums move the output by half a step at most, so that some are ties.
    spread = max(spread / gain, 2 * _TYPICAL_STEPS if exact else 1)
    return arrays | _scales_and_bias(op, random, spread, exact=exact)


def _scales_and_bias(op: QuantisedProduct, random: Random, spread: float, *, exact: bool) -> Arrays:
    """The activation sees values near 1 or, unless `exact`, near 4, which reach ReLU6's top."""
    tensors, is_scaled = op.input_tensors, op.quant != "none"
    step = (1 / 64 if exact else 4 / _TYPICAL_STEPS) if is_scaled else 1
    per_sum = _TYPICAL_STEPS / spread / abs(op.multipliers[0])
    if exact:
        power = 2.0 ** floor(log2(per_sum))
        draws = {
            "input_scale": constant(1 / 4),
            "weights_scale": among(random, (4 * step * power, 2 * step * power)),
            "output_scale": among(random, (step, step, 2 * step)),
            "bias": signed(random, integers(random, 1, 31, step / 2)),
        }
    else:
        sizes = {"input_scale": 1 / 4, "weights_scale": 4 * step * per_sum, "output_scale": step}
        draws = {name: uniform(random, 0.7 * size, 1.3 * size) for name, size in sizes.items()}
        draws["bias"] = normal(random, 8 * step)
    if op.bias_dtype is DType.I32:
        most = min(int(spread) // 2, 2**20) + 1 if is_scaled else 20
        draws["bias"] = signed(random, integers(random, 1, most))
    return {name: fill(tensors[name], draw) for name, draw in draws.items() if name in tensors}


def _few(op: QuantisedProduct, random: Random, draw: Draw) -> Draw:
    """About three in each sum, and the others 0."""
    return lambda shape: draw(shape) * (random.random(shape, np.float32) < 3 / op.terms)


def _signs(op: QuantisedProduct, random: Random) -> Arrays:
    """Values beside their zero points: shows one ignored or misindexed, or padding read as 0."""
    sign = signed(random, constant(1))
    data, weights = _Operand(_ABOVE_MIDDLE, sign), _Operand(_BELOW_MIDDLE, sign)
    return _layer(op, random, data, weights, exact=True)


def _ties(op: QuantisedProduct, random: Random) -> Arrays:
    """Sums that land on halves: shows ties away from zero, or a zero point added too soon."""
    data = _Operand(_BELOW_MIDDLE, signed(random, integers(random, 1, 9)))
    weights = _Operand(_ABOVE_MIDDLE, _few(op, random, signed(random, integers(random, 1, 7))))
    return _layer(op, random, data, weights, exact=True)


def _sparse(op: QuantisedProduct, random: Random, *, in_weights: bool) -> Arrays:
    """A few values from a whole type: shows the wrong signedness, even without scales."""
    wide, picks = integers(random, -136, 136), _few(op, random, signed(random, constant(1)))
    data, weights = (picks, wide) if in_weights else (wide, picks)
    operands = _Operand(_BELOW_MIDDLE, data), _Operand(_BELOW_MIDDLE, weights)
    return _layer(op, random, *operands, exact=True)


def _large_weights(op: QuantisedProduct, random: Random) -> Draw:
    """As large as keeps sums of the largest inputs inside int32."""
    most = 127 if op.weights_zero == "none" and op.weights_dtype is DType.I8 else 254
    most = max(1, min(most, 2**30 // (255 * op.terms)))
    return integers(random, (3 * most + 3) // 4, most)


def _corrections(op: QuantisedProduct, random: Random) -> Arrays:
    """Small sums of large stored values: shows correction terms in 16 bits or in floats."""
    sign = signed(random, constant(1))
    weights = _large_weights(op, random) if op.weights_zero == "none" else sign
    data = _Operand(_TOP, _few(op, random, sign))
    return _layer(op, random, data, _Operand(_TOP, weights), exact=True)


def _far(op: QuantisedProduct, random: Random, *, sign: int, gain: float) -> Arrays:
    """Values at one end and zero points at the other: shows 8-bit differences, or 16-bit sums.

    With a large gain every result is out of range: shows a zero point added after saturating.
    """
    data = _Operand(_BOTTOM if sign > 0 else _TOP, integers(random, 232, 254, sign))
    weights = _Operand(_BOTTOM, _large_weights(op, random))
    return _layer(op, random, data, weights, exact=False, gain=gain)


def _normal(op: QuantisedProduct, random: Random) -> Arrays:
    values = normal(random, 40)
    data, weights = _Operand(_BELOW_MIDDLE, values), _Operand(_ABOVE_MIDDLE, values)
    return _layer(op, random, data, weights, exact=False)


_PATTERNS: dict[str, Callable[[QuantisedProduct, Random], Arrays]] = {
    "signs": _signs,
    "ties": _ties,
    "sparse_inputs": partial(_sparse, in_weights=False),
    "sparse_weights": partial(_sparse, in_weights=True),
    "corrections": _corrections,
    "large_sums": partial(_far, sign=1, gain=1 / 2),
    "lower_limit": partial(_far, sign=-1, gain=32),
    "upper_limit": partial(_far, sign=1, gain=32),
    TYPICAL: _normal,
}
