"""Activation functions, and the range each may give for a range of arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, isinf, pi

import numpy as np
import scipy

from ..tensors.tensor import Array
from .interval import NATIVE_ERROR, SMALLEST_NORMAL, ULP, Interval

_LARGEST_NATIVE_ANGLE = 2**16  # where the domain of half_sin ends
_GELU_MINIMUM = -0.751791524693564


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


def _negative_slope(v: Array, m: float) -> Array:
    return np.where(v < 0, -m if isinf(m) else m * v, v)


def _elu(v: Array, m: float) -> Array:
    return np.where(v < 0, m * np.expm1(v), v)


def _gelu(v: Array) -> Array:
    return np.asarray(v * scipy.special.ndtr(v))


FUNCTIONS = {
    "none": Function(lambda v: v),
    "relu": Function(lambda v: np.maximum(v, 0)),
    "relu_negative_slope": Function(_negative_slope, 0.5, example=(0.1,), turns=(0,)),
    "elu": Function(_elu, 4, lambda _, m: abs(m), example=(1,), turns=(0,)),
    "clamp": Function(lambda v, m, n: np.maximum(m, np.minimum(n, v)), example=(0, 6)),
    "linear": Function(
        lambda v, m, n: m * v + n, 0.5, lambda size, m, _: abs(m) * size, example=(0.5, 1)
    ),
    "logistic": Function(lambda v: np.asarray(scipy.special.expit(v)), 6, stays_relative=True),
    "hyperbolic_tan": Function(np.tanh, 5),
    "erf": Function(lambda v: np.asarray(scipy.special.erf(v)), 16),
    "gelu": Function(_gelu, 10, lambda size: size, turns=(_GELU_MINIMUM,)),
    "softrelu": Function(lambda v: np.logaddexp(0, v), 7, lambda _: 1),
    "square": Function(np.square, 0.5, turns=(0,)),
    "sqrt": Function(np.sqrt, 3, domain=(0, inf), stays_relative=True),
    "abs": Function(np.abs, turns=(0,)),
    "negative": Function(np.negative),
    "not": Function(lambda v: (v == 0).astype(np.float64), turns=(0,)),
    "floor": Function(np.floor),
    "ceil": Function(np.ceil),
    "exp": Function(np.exp, 3, stays_relative=True),
    "log": Function(np.log, 3, domain=(0, inf)),
    "log2": Function(np.log2, 3, domain=(0, inf)),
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

    def of_interval(
        self, argument: Interval, *, native: bool = False, embedded: bool = False
    ) -> Interval:
        """Everything that a conforming device may compute from an argument in that interval."""
        if not self:
            return argument
        function = FUNCTIONS[self.name]
        argument = argument.flushable()
        if native and function.ulps > 1:
            return self._native_image(argument, function)
        image = self._image(argument, function)
        if function.ulps:
            cancelling: Array | float = 0
            if function.cancelling:
                size = np.maximum(np.abs(argument.low), np.abs(argument.high))
                cancelling = function.cancelling(size, *self.parameters)
            relative = function.ulps * ULP * (2 if embedded else 1)
            image = image.widened(relative, relative * cancelling + SMALLEST_NORMAL)
        return image

    def _native_image(self, argument: Interval, function: Function) -> Interval:
        """Such forms scale the argument first, and err absolutely near the function's zeros."""
        periodic = bool(function.period)
        size = np.maximum(np.abs(argument.low), np.abs(argument.high))
        image = self._image(argument.widened(4 * ULP, NATIVE_ERROR * periodic), function)
        cancelling = function.cancelling(size, *self.parameters) if function.cancelling else 1
        absolute = 2 * NATIVE_ERROR * cancelling * (not function.stays_relative)
        image = image.widened(2 * NATIVE_ERROR, absolute + SMALLEST_NORMAL)
        return image.unbounded_where(periodic & (size > _LARGEST_NATIVE_ANGLE))

    def _image(self, argument: Interval, function: Function) -> Interval:
        first, last = function.domain
        leaves_domain = (argument.low < first) | (argument.high > last)
        # An interval wholly outside the domain keeps an end there, and so maps to NaN alone.
        start = np.minimum(np.maximum(argument.low, first), argument.high)
        stop = np.maximum(np.minimum(argument.high, last), argument.low)
        at_start, at_stop = self(start), self(stop)
        value = self(argument.value)
        low = np.fmin(value, np.fmin(at_start, at_stop))
        high = np.fmax(value, np.fmax(at_start, at_stop))
        for turn in function.turns:
            next_turn: Array | float = turn
            if function.period:
                next_turn = turn + np.ceil((start - turn) / function.period) * function.period
            crossed = (start <= next_turn) & (next_turn <= stop) & (start < stop)
            peak = self(np.array(float(turn)))
            bottom, top = (-inf, inf) if function.turns_are_poles else (peak, peak)
            low = np.where(crossed, np.fmin(low, bottom), low)
            high = np.where(crossed, np.fmax(high, top), high)
        may_be_nan = argument.may_be_nan | leaves_domain | np.isnan(at_start) | np.isnan(at_stop)
        return Interval(value, low, high, may_be_nan)
