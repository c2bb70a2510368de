"""Activation functions, and the range each may give for a range of arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, isinf, pi

import numpy as np
import scipy

from ..tensors.tensor import Array
from .arithmetic import Arithmetic
from .interval import (
    NATIVE_ERROR,
    SMALLEST_F16,
    SMALLEST_NORMAL,
    SMALLEST_NORMAL_F16,
    ULP,
    UNIT_ROUNDOFF_F16,
    Interval,
    as_f16,
)

_LARGEST_NATIVE_ANGLE = 2**16  # where the domain of half_sin ends
_GELU_MINIMUM, _TANH_GELU_MINIMUM = -0.751791524693564, -0.7524614220710163
# The widest limit that OpenCL gives any of these functions in f32, and that in f16.
_APPROXIMATE_ULPS, _F16_ULPS = 16, 4
# Just short of where exp overflows f32, and f16.
_LARGEST_EXPONENT, _LARGEST_F16_EXPONENT = 87, 11


@dataclass(frozen=True)
class Function:
    formula: Callable[..., Array]
    # The OpenCL specification's limits, summed over the steps of the formula.
    ulps: float = 0
    # Size of the terms that can cancel, given the argument's size: their error is not relative.
    cancelling: Callable[..., Array | float] | None = None
    # Typical parameters, which `activation=each` uses.
    example: tuple[float, ...] = ()
    domain: tuple[float, float] = (-inf, inf)
    # Between these points, repeated every `period`, the function is monotonic.
    turns: tuple[float, ...] = ()
    period: float = 0
    turns_are_poles: bool = False
    # Its `native_` form subtracts nothing, so even small results keep a relative error.
    stays_relative: bool = False
    # The declarations that give it the limits of the `native_` functions.
    native_under: Arithmetic = Arithmetic.NATIVE_FUNCTIONS | Arithmetic.RELAXED_MATH
    # Its textbook formula takes exp of this, which may overflow where the function does not.
    exponent: Callable[[Array], Array] | None = None

    @property
    def is_transcendental(self) -> bool:
        return self.ulps > 1


def _negative_slope(v: Array, m: float) -> Array:
    return np.where(v < 0, -m if isinf(m) else m * v, v)


def _elu(v: Array, m: float) -> Array:
    return np.where(v < 0, m * np.expm1(v), v)


def _gelu(v: Array) -> Array:
    return np.asarray(v * scipy.special.ndtr(v))


def _tanh_gelu_exponent(v: Array) -> Array:
    return np.asarray(np.sqrt(8 / pi) * (v + 0.044715 * v**3))


# Relaxed math leaves these within a few ulps.
_NATIVE = Arithmetic.NATIVE_FUNCTIONS
_TANH_GELU = Function(
    lambda v: np.asarray(v * scipy.special.expit(_tanh_gelu_exponent(v))),
    10,
    lambda size: size,
    turns=(_TANH_GELU_MINIMUM,),
    exponent=_tanh_gelu_exponent,
)

FUNCTIONS = {
    "none": Function(lambda v: v),
    "relu": Function(lambda v: np.maximum(v, 0)),
    "relu_negative_slope": Function(_negative_slope, 0.5, example=(0.1,), turns=(0,)),
    "elu": Function(_elu, 4, lambda _, m: abs(m), example=(1,), turns=(0,), exponent=np.positive),
    "clamp": Function(lambda v, m, n: np.maximum(m, np.minimum(n, v)), example=(0, 6)),
    "linear": Function(
        lambda v, m, n: m * v + n, 0.5, lambda size, m, _: abs(m) * size, example=(0.5, 1)
    ),
    "logistic": Function(
        lambda v: np.asarray(scipy.special.expit(v)),
        6,
        stays_relative=True,
        native_under=_NATIVE | Arithmetic.NATIVE_DIVIDE,
        exponent=np.abs,
    ),
    "hyperbolic_tan": Function(np.tanh, 5, exponent=lambda v: 2 * np.abs(v)),
    "erf": Function(lambda v: np.asarray(scipy.special.erf(v)), 16, native_under=_NATIVE),
    "gelu": Function(_gelu, 10, lambda size: size, turns=(_GELU_MINIMUM,), native_under=_NATIVE),
    "softrelu": Function(lambda v: np.logaddexp(0, v), 7, lambda _: 1, exponent=np.positive),
    "square": Function(np.square, 0.5, turns=(0,)),
    "sqrt": Function(
        np.sqrt, 3, domain=(0, inf), stays_relative=True, native_under=Arithmetic.NATIVE_SQRT
    ),
    "abs": Function(np.abs, turns=(0,)),
    "negative": Function(np.negative),
    "not": Function(lambda v: (v == 0).astype(np.float64), turns=(0,)),
    "floor": Function(np.floor),
    "ceil": Function(np.ceil),
    "exp": Function(np.exp, 3, stays_relative=True, native_under=_NATIVE),
    "log": Function(np.log, 3, domain=(0, inf), native_under=_NATIVE),
    "log2": Function(np.log2, 3, domain=(0, inf), native_under=_NATIVE),
    "sin": Function(np.sin, 4, turns=(pi / 2, -pi / 2), period=2 * pi),
    "cos": Function(np.cos, 4, turns=(0, pi), period=2 * pi),
    "tan": Function(np.tan, 5, turns=(pi / 2,), period=pi, turns_are_poles=True),
    "asin": Function(np.arcsin, 4, domain=(-1, 1)),
    "acos": Function(np.arccos, 4, domain=(-1, 1)),
    "atan": Function(np.arctan, 5),
    "sinh": Function(np.sinh, 4),
    "cosh": Function(np.cosh, 4, turns=(0,), stays_relative=True),
}

# Each gives the factor by which the gradient of the output is multiplied.
GRADIENTS = {
    "none_grad": Function(np.ones_like),
    "relu_grad": Function(lambda v: (v > 0).astype(np.float64)),
    "relu_negative_slope_grad": Function(lambda v, m: (v > 0) + m * (v <= 0), example=(0.1,)),
}

_REVEALING = (
    *("none", "relu", "relu_negative_slope", "elu", "clamp", "linear", "negative"),
    *("logistic", "hyperbolic_tan", "gelu", "softrelu"),
)

ALIASES = {
    "leaky_relu": "relu_negative_slope",
    "sigmoid": "logistic",
    "softplus": "softrelu",
    "tanh": "hyperbolic_tan",
}


@dataclass(frozen=True)
class Activation:
    name: str = "none"
    parameters: tuple[float, ...] = ()

    def __bool__(self) -> bool:
        return self.name != "none"

    def __call__(self, values: Array) -> Array:
        functions = GRADIENTS if self.is_gradient else FUNCTIONS
        return functions[self.name].formula(values, *self.parameters)

    @property
    def is_gradient(self) -> bool:
        return self.name in GRADIENTS

    @property
    def limits(self) -> tuple[float, ...]:
        """Results, other than 0, that say nothing about the argument."""
        return self.parameters if self.name == "clamp" else ()

    @property
    def may_hide_faults(self) -> bool:
        """Whether very different arguments often give one result, or none."""
        return self.name not in _REVEALING

    def of_interval(
        self, argument: Interval, arithmetic: Arithmetic = Arithmetic.STANDARD
    ) -> Interval:
        """Everything that a conforming device may compute from an argument in that interval."""
        if not self:
            return argument
        is_tanh_gelu = self.name == "gelu" and Arithmetic.TANH_GELU in arithmetic
        function = _TANH_GELU if is_tanh_gelu else FUNCTIONS[self.name]
        if Arithmetic.EMBEDDED in arithmetic:
            argument = argument.doubled()
        if in_f16 := Arithmetic.F16_STEPS in arithmetic:
            argument = argument.or_else(argument.mapped(as_f16))
        argument = argument.flushable()
        image = self._rounded_image(argument, function, arithmetic)
        if function.is_transcendental:
            if arithmetic.allows(function.native_under):
                image = self._native_image(argument, function, arithmetic)
            if arithmetic.allows(Arithmetic.APPROXIMATE_ACTIVATIONS | Arithmetic.RELAXED_MATH):
                image = image.or_else(self._approximate_image(argument, function))
        if in_f16 and function.ulps:
            image = image.or_else(self._f16_image(argument, function))
        if function.exponent and Arithmetic.FINITE_ONLY in arithmetic:
            largest = _LARGEST_F16_EXPONENT if in_f16 else _LARGEST_EXPONENT
            overflows = function.exponent(argument.value) > largest
            # Infinity over infinity is NaN, and the logarithm of infinity is infinite.
            high = np.where(overflows & (self.name == "softrelu"), inf, image.high)
            image = Interval(image.value, image.low, high, image.may_be_nan | overflows)
        return image

    def _cancelling(
        self, argument: Interval, function: Function, otherwise: float
    ) -> Array | float:
        if not function.cancelling:
            return otherwise
        return function.cancelling(argument.size, *self.parameters)

    def _rounded_image(
        self, argument: Interval, function: Function, arithmetic: Arithmetic
    ) -> Interval:
        image = _image(argument, function, self.parameters)
        if not function.ulps:
            return image
        relative = function.ulps * ULP * (2 if Arithmetic.EMBEDDED in arithmetic else 1)
        absolute = relative * self._cancelling(argument, function, 0)
        return image.widened(relative, absolute + SMALLEST_NORMAL)

    def _approximate_image(self, argument: Interval, function: Function) -> Interval:
        """A polynomial, or a formula by way of exp or tanh, errs by ulps of 1 and not of itself."""
        image = _image(argument.widened(4 * ULP), function, self.parameters)
        error = _APPROXIMATE_ULPS * ULP
        terms = np.maximum(1, self._cancelling(argument, function, 1))
        # Of the functions that subtract nothing, only the logistic one is also made from tanh.
        is_absolute = not function.stays_relative or self.name == "logistic"
        return image.widened(error, (error * terms if is_absolute else 0) + SMALLEST_NORMAL)

    def _f16_image(self, argument: Interval, function: Function) -> Interval:
        """With each step of the formula rounded to f16, where exp overflows early."""
        error = 2 * UNIT_ROUNDOFF_F16 * min(2 * function.ulps, _F16_ULPS)
        least = SMALLEST_NORMAL_F16 if function.exponent else SMALLEST_F16
        absolute = error * self._cancelling(argument, function, 0) + least
        return _image(argument, function, self.parameters).widened(error, absolute)

    def _native_image(
        self, argument: Interval, function: Function, arithmetic: Arithmetic
    ) -> Interval:
        """Such forms scale the argument first, and err absolutely near the function's zeros."""
        periodic = bool(function.period)
        scaled = argument.widened(4 * ULP, NATIVE_ERROR * periodic)
        absolute = 2 * NATIVE_ERROR * self._cancelling(argument, function, 1)
        image = _image(scaled, function, self.parameters).widened(
            2 * NATIVE_ERROR, (0 if function.stays_relative else absolute) + SMALLEST_NORMAL
        )
        # Relaxed math promises nothing beyond one turn.
        largest = pi if Arithmetic.RELAXED_MATH in arithmetic else _LARGEST_NATIVE_ANGLE
        return image.unbounded_where(periodic & (argument.size > largest))


def _image(argument: Interval, function: Function, parameters: tuple[float, ...]) -> Interval:
    def at(values: Array) -> Array:
        return function.formula(values, *parameters)

    first, last = function.domain
    leaves_domain = (argument.low < first) | (argument.high > last)
    # An interval wholly outside the domain keeps an end there, and so maps to NaN alone.
    start = np.minimum(np.maximum(argument.low, first), argument.high)
    stop = np.maximum(np.minimum(argument.high, last), argument.low)
    at_start, at_stop, value = at(start), at(stop), at(argument.value)
    low = np.fmin(value, np.fmin(at_start, at_stop))
    high = np.fmax(value, np.fmax(at_start, at_stop))
    for turn in function.turns:
        next_turn: Array | float = turn
        if function.period:
            next_turn = turn + np.ceil((start - turn) / function.period) * function.period
        crossed = (start <= next_turn) & (next_turn <= stop) & (start < stop)
        peak = at(np.array(float(turn)))
        bottom, top = (-inf, inf) if function.turns_are_poles else (peak, peak)
        low = np.where(crossed, np.fmin(low, bottom), low)
        high = np.where(crossed, np.fmax(high, top), high)
    may_be_nan = argument.may_be_nan | leaves_domain | np.isnan(at_start) | np.isnan(at_stop)
    return Interval(value, low, high, may_be_nan)
