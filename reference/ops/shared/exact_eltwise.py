"""Eltwise without rounding: integer arithmetic, remainders, comparisons, logic and select."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from ...bounds.interval import Interval
from ...data.patterns import Arrays, Draw, Pattern, Random, constant, fill, integers
from ...data.values import every_input, tiny_pattern, value_patterns
from ...data.whole_numbers import edges, every_size
from ...op import Op
from ...tensors.dtypes import DType
from ...tensors.tensor import Array
from .exact_cases import is_integer

COMPARISONS: dict[str, np.ufunc] = {
    "equal": np.equal,
    "not_equal": np.not_equal,
    "less": np.less,
    "less_equal": np.less_equal,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
}
LOGIC: dict[str, np.ufunc] = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
# The first has the divisor's sign, and the second the dividend's.
REMAINDERS: dict[str, np.ufunc] = {"mod": np.mod, "fmod": np.fmod}
_DIVIDING = ("div", *REMAINDERS)


def _power(base: Array, exponent: Array) -> Array:
    """Modulo 2^64. A negative exponent gives a fraction, which is truncated."""
    wrapped = np.power(base.astype(np.uint64), exponent.astype(np.uint64)).astype(np.int64)
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, wrapped)


_OPERATIONS: dict[str, Callable[[Array, Array], Array]] = {
    "sum": np.add,
    "sub": np.subtract,
    "prod": np.multiply,
    "div": lambda a, b: np.asarray((a - np.fmod(a, b)) // b),
    "pow": _power,
    "max": np.maximum,
    "min": np.minimum,
    **REMAINDERS,
    **COMPARISONS,
    **LOGIC,
}


def _applied(mode: str, operands: Sequence[Array]) -> Array:
    if mode == "select":
        condition, chosen, otherwise = operands
        return np.where(condition != 0, chosen, otherwise)
    return reduce(_OPERATIONS[mode], operands)


def exactly_of_floats(mode: str, operands: Sequence[Array]) -> Interval:
    return Interval.exactly(_applied(mode, operands).astype(np.float64)).flushable()


def exactly_of_integers(mode: str, operands: Sequence[Array], dtype: DType) -> Interval:
    """Results wrap to the operands' type. Where OpenCL C leaves one unspecified, any will do."""
    first, *later = (each.astype(np.int64) for each in operands)
    least, most = dtype.limits
    unspecified = np.zeros((), np.bool_)
    if mode in _DIVIDING:
        unspecified = (later[0] == 0) | ((first == least) & (later[0] == -1))
        later = [np.where(unspecified, 1, later[0])]
    elif mode == "pow":
        unspecified = (first == 0) & (later[0] < 0)
    value = _applied(mode, [first, *later]).astype(dtype.numpy).astype(np.int64)
    low, high = (np.where(unspecified, limit, value) for limit in (least, most))
    return Interval(value, low, high, np.zeros(value.shape, np.bool_))


def exact_patterns(op: Op, mode: str) -> list[Pattern]:
    dtype, tensors = op.dtype, op.input_tensors
    drawn = partial(partial, every_input, tensors)
    *patterns, typical = value_patterns(dtype, tensors)
    if mode in COMPARISONS and dtype is not DType.BOOL:
        # Random values are never equal, and seldom so close that a narrower type confuses them.
        patterns.append(Pattern("neighbours", drawn(partial(_neighbours, dtype)), essential=True))
    if dtype.is_float:
        patterns.append(tiny_pattern(dtype, tensors))
    elif is_integer(dtype):
        patterns += [
            # Quotients, remainders and powers of values from the whole range say little.
            Pattern("every_size", drawn(partial(every_size, dtype=dtype)), essential=True),
            # Carries, and the places where a result wraps.
            Pattern("edges", drawn(partial(edges, dtype=dtype))),
        ]
    # A comparison by way of a difference overflows here. Each one holds on one of these.
    for name, ends in {"rising": (0, 1), "falling": (1, 0), "level": (1, 1)}.items():
        patterns.append(Pattern(name, partial(_limits, op, ends)))
    if is_integer(dtype) and mode in _DIVIDING:
        return [
            Pattern(each.name, partial(_divisible, each, dtype), each.essential)
            for each in (*patterns, typical)
        ]
    return [*patterns, typical]


def _neighbours(dtype: DType, random: Random) -> Draw:
    """Three values that differ only in their last bits."""
    if dtype.is_float:
        steps = integers(random, 1, 3, dtype.epsilon)
        return lambda shape: -1 - steps(shape)
    return lambda shape: dtype.limits[1] - random.integers(1, 4, shape)


def _limits(op: Op, ends: tuple[int, int], _: Random) -> Arrays:
    """The first input is at one of its type's limits, and the others are at one."""
    arrays = {}
    for name, tensor in op.input_tensors.items():
        limit = tensor.dtype.limits[ends[name != "input"]]
        arrays[name] = fill(tensor, constant(float(limit) if tensor.dtype.is_float else limit))
    return arrays


def _divisible(pattern: Pattern, dtype: DType, random: Random) -> Arrays:
    """Without the divisions that have no result, on which a CPU may trap."""
    arrays = pattern.make(random)
    dividends, divisors = arrays.values()
    divisors += divisors == 0
    if dtype.limits[0] and (divisors == -1).any():
        np.maximum(dividends, dtype.limits[0] + 1, out=dividends)
    return arrays
