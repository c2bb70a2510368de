"""Test data for sums of products."""

from collections.abc import Callable
from functools import partial
from math import isqrt, log2, sqrt
from typing import TypeAlias

import numpy as np

from ...data.patterns import (
    TYPICAL,
    Arrays,
    Draw,
    Pattern,
    Random,
    constant,
    fill,
    integers,
    normal,
    signed,
    uniform,
    whole_range,
    wide_range,
)
from ...tensors.blocks import blocks
from ...tensors.dtypes import DType
from .dot_product import DotProduct

_Maker: TypeAlias = Callable[[DotProduct, Random], Arrays]


def dot_product_patterns(op: DotProduct) -> list[Pattern]:
    makers = _FLOAT_PATTERNS if op.dtype.is_float else _INTEGER_PATTERNS
    if op.dtype.is_float and op.out_dtype is DType.F16:
        *others, typical = makers.items()
        makers = dict([*others, ("overflowing", _overflowing), typical])
    essential = ("signs", "integers", "sparse", TYPICAL)
    return [Pattern(name, partial(make, op), name in essential) for name, make in makers.items()]


def _draw(op: DotProduct, data: Draw, weights: Draw, bias: Draw) -> Arrays:
    draws = {op.source: data, op.factor: weights, "bias": bias}
    return {
        name: fill(tensor, draws[name])
        for name, tensor in op.input_tensors.items()
        if name in draws
    }


def _keep_terms(op: DotProduct, random: Random, arrays: Arrays, most: int, ends: int = 0) -> Arrays:
    """Zero the weights of each sum, but for `ends` at each end and up to `most` at random."""
    weights = arrays[op.factor]
    for region in blocks(weights.shape, whole=op.summed_axes):
        last = range(-len(op.summed_axes), 0)
        sums = np.moveaxis(weights[region], op.summed_axes, last)
        count = sums.size // op.terms
        kept = np.zeros((count, op.terms), np.bool_)
        kept[np.arange(count), random.integers(op.terms, size=(most, count))] = True
        kept[:, :ends] = kept[:, op.terms - ends :] = True
        sums[~kept.reshape(sums.shape)] = 0
    return arrays


def _kept_exact(op: DotProduct, random: Random, arrays: Arrays) -> Arrays:
    """Thin out a sum that is too long for the accumulator to count its terms.

    Its ends, where terms are most often lost, stay whole.
    """
    most = int(op.accumulator.exact_steps) // 2
    if op.terms <= most:
        return arrays
    return _keep_terms(op, random, arrays, most // 2, ends=most // 4)


def _signs(op: DotProduct, random: Random) -> Arrays:
    """Exact at any length: shows one dropped or doubled term, or a missing bias."""
    sign = signed(random, constant(1))
    return _kept_exact(op, random, _draw(op, sign, sign, signed(random, integers(random, 1, 7))))


def _integers(op: DotProduct, random: Random) -> Arrays:
    """Exact in the accumulator but in nothing narrower: also shows stores that round wrongly."""
    most = max(1, min(255, isqrt(int(op.accumulator.exact_steps) // 2 // op.terms)))
    fraction = signed(random, integers(random, 1, most, 1 / 256))
    arrays = _draw(op, signed(random, integers(random, 1, most)), fraction, fraction)
    return _kept_exact(op, random, arrays)


def _large_partial_sums(op: DotProduct, random: Random) -> Arrays:
    """Exact sums that pass 65504 on their way to a small result: shows an f16 accumulator.

    The second half of the terms takes back what the first half adds, but for a remainder.
    """
    arrays = _draw(op, constant(256), integers(random, 256, 263), integers(random, 1, 7, 256))
    longest = max(op.summed_axes, key=arrays[op.factor].shape.__getitem__)
    weights = np.moveaxis(arrays[op.factor], longest, 0)
    half = min(len(weights) // 2, max(1, 64 * len(weights) // op.terms))
    weights[half : len(weights) - half] = 0
    weights[len(weights) - half :] *= -1
    return arrays


def _long_mantissas(op: DotProduct, random: Random, *, in_weights: bool) -> Arrays:
    """Two exact terms that use the whole mantissa: shows operands cut to tf32 or bf16."""
    bits = min(22, op.dtype.fraction_bits + 1)
    halves = integers(random, 2 ** (bits - 2), 2 ** (bits - 1) - 1)
    long = signed(random, lambda shape: (2 * halves(shape) + 1) / 2**bits)
    sign = signed(random, constant(1))
    arrays = _draw(op, sign, long, sign) if in_weights else _draw(op, long, sign, sign)
    return _keep_terms(op, random, arrays, 2)


def _normal(op: DotProduct, random: Random) -> Arrays:
    return _draw(op, normal(random), normal(random, op.terms**-0.5), normal(random))


def _post_relu(op: DotProduct, random: Random) -> Arrays:
    data = normal(random)
    weights = normal(random, op.terms**-0.5)
    return _draw(op, lambda shape: np.maximum(data(shape), 0), weights, normal(random))


def _positive(op: DotProduct, random: Random) -> Arrays:
    """Nothing cancels, so the bound is at its tightest beside the result."""
    return _draw(op, uniform(random, 0, 1), uniform(random, 0, 2 / op.terms), uniform(random, 0, 1))


def _constant(op: DotProduct, random: Random) -> Arrays:
    """Every rounding leans the same way."""
    data, weight, bias = random.uniform(0.1, 0.9, 3)
    return _draw(op, constant(data), constant(weight / sqrt(op.terms)), constant(bias))


def _wide_range(op: DotProduct, random: Random) -> Arrays:
    reach = 5 if DType.F16 in (op.dtype, op.out_dtype) else 20
    values = wide_range(random, -2 * reach, reach)
    return _draw(op, values, values, values)


def _denormal(op: DotProduct, random: Random) -> Arrays:
    """f32 denormals may be flushed; f16 ones may not."""
    tiny = normal(random, op.dtype.smallest_normal / 4)
    return _draw(op, tiny, normal(random), tiny)


def _tiny(op: DotProduct, random: Random) -> Arrays:
    """Small weights that are not denormal: shows small values taken for zero."""
    weight = 2.0**-14 if op.dtype is DType.F16 else 2.0**-52
    # The result has to be a normal number of the output's type.
    data = 2.0**-8 / weight if DType.F16 in (op.dtype, op.out_dtype) else weight
    sizes = (data, weight, data * weight)
    return _draw(op, *(signed(random, uniform(random, size, 2 * size)) for size in sizes))


def _special(op: DotProduct, random: Random) -> Arrays:
    """A NaN and an infinity must reach every sum that they are part of, and no other."""
    arrays = _normal(op, random)
    arrays[op.source].flat[[-1, 0]] = np.inf, np.nan
    return arrays


def _overflowing(op: DotProduct, random: Random) -> Arrays:
    """A third of the results are too large for f16: shows a store that clamps them."""
    return _draw(op, normal(random, 256), normal(random, 256 * op.terms**-0.5), normal(random))


_FLOAT_PATTERNS: dict[str, _Maker] = {
    "signs": _signs,
    "integers": _integers,
    "long_inputs": partial(_long_mantissas, in_weights=False),
    "long_weights": partial(_long_mantissas, in_weights=True),
    "large_partial_sums": _large_partial_sums,
    "post_relu": _post_relu,
    "positive": _positive,
    "constant": _constant,
    "wide_range": _wide_range,
    "denormal": _denormal,
    "tiny": _tiny,
    "special": _special,
    TYPICAL: _normal,
}


def _quantised(
    op: DotProduct, random: Random, data: Draw, weights: Draw, spread: float, *, exact: bool
) -> Arrays:
    """Add a bias and factors that bring sums of about `spread` to most of the 8-bit range.

    With `exact`, factors are powers of two, so no f32 step rounds and a tie has one right answer,
    and the activation sees values near 1. Otherwise it sees values near 4, which reach ReLU6's top.
    """
    tensors = op.input_tensors
    scaled = "weights_scale" in tensors
    if "bias" in tensors and tensors["bias"].dtype is DType.I32:
        bias = signed(random, integers(random, 1, min(int(spread), 2**20) + 1 if scaled else 20))
    elif exact:
        bias = signed(random, integers(random, 1, 31, 1 / 64 if scaled else 1 / 2))
    else:
        bias = normal(random, 0.5 if scaled else 10)

    def near(value: float) -> Draw:
        if not exact:
            return uniform(random, 0.6 * value, 1.4 * value)
        exponent = integers(random, round(log2(value)) - 1, round(log2(value)))
        return lambda shape: np.exp2(exponent(shape), dtype=np.float64)

    size = 1 if exact else 4
    factors = {"weights_scale": 4 * size / spread, "input_scale": 1 / 4, "output_scale": 60 / size}
    return _draw(op, data, weights, bias) | {
        name: fill(tensors[name], near(value)) for name, value in factors.items() if scaled
    }


def _small(op: DotProduct, random: Random, most: int) -> Draw:
    magnitude = integers(random, 1, most)
    return magnitude if op.dtype is DType.U8 else signed(random, magnitude)


def _integer_signs(op: DotProduct, random: Random) -> Arrays:
    """The smallest sums, which even an unscaled 8-bit output holds: shows one dropped term."""
    data = integers(random, 0, 1) if op.dtype is DType.U8 else _small(op, random, 1)
    return _quantised(op, random, data, signed(random, constant(1)), sqrt(op.terms), exact=True)


def _ties(op: DotProduct, random: Random) -> Arrays:
    """Two small terms, scaled to land on halves: shows the wrong tie rule."""
    weights = signed(random, integers(random, 1, 7))
    arrays = _quantised(op, random, _small(op, random, 31), weights, 128, exact=True)
    return _keep_terms(op, random, arrays, 2)


def _sparse(op: DotProduct, random: Random) -> Arrays:
    """Two inputs from the whole range: shows u8 read as signed, even without factors."""
    data = whole_range(random, op.dtype)
    arrays = _quantised(op, random, data, signed(random, constant(1)), 128, exact=True)
    return _keep_terms(op, random, arrays, 2)


def _largest_operands(op: DotProduct) -> tuple[int, int]:
    """The largest input, and the largest weight that keeps its sums inside int32."""
    _, top = op.dtype.limits
    return top, max(1, min(127, 2**30 // (top * op.terms)))


def _large_sums(op: DotProduct, random: Random) -> Arrays:
    """The largest sums that int32 holds: shows a 16-bit accumulator."""
    top, weight = _largest_operands(op)
    data, weights = integers(random, top - 15, top), integers(random, weight // 2, weight)
    return _quantised(op, random, data, weights, top * weight * op.terms, exact=False)


def _past_limit(op: DotProduct, random: Random, *, sign: int) -> Arrays:
    """Every result is out of range on one side: shows wrapping, or a clamp at -127."""
    top, weight = _largest_operands(op)
    data = integers(random, top - 15, top)
    weights = integers(random, (weight + 1) // 2, weight, sign)
    # Factors at their least bring the spread to 13, and a bias takes back no more than 60.
    least = (top - 15) * ((weight + 1) // 2) * op.terms
    return _quantised(op, random, data, weights, least / 32, exact=False)


def _cancelling(op: DotProduct, random: Random) -> Arrays:
    """Sums that climb over half the features and fall back to 0: shows a float accumulator."""
    top, weight = _largest_operands(op)
    rising = integers(random, weight * 3 // 4, weight)
    arrays = _quantised(op, random, constant(top), rising, 8, exact=True)
    weights = np.moveaxis(arrays[op.factor], op.summed_axes[0], 0)
    half = len(weights) // 2
    weights[half : 2 * half] = -weights[:half]
    weights[2 * half :] = 0
    return arrays


def _integer_normal(op: DotProduct, random: Random) -> Arrays:
    """Any operands and factors, with some outputs out of range: shows wrapping."""
    spread = (147 if op.dtype is DType.U8 else 74) * 74 * sqrt(op.terms)
    data, weights = whole_range(random, op.dtype), whole_range(random, DType.I8)
    return _quantised(op, random, data, weights, spread, exact=False)


_INTEGER_PATTERNS: dict[str, _Maker] = {
    "signs": _integer_signs,
    "ties": _ties,
    "sparse": _sparse,
    "large_sums": _large_sums,
    "cancelling": _cancelling,
    "lower_limit": partial(_past_limit, sign=-1),
    "upper_limit": partial(_past_limit, sign=1),
    TYPICAL: _integer_normal,
}
