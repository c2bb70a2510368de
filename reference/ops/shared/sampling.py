"""Where each output of a resize lies along one axis of the input, and what it reads there."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from ...bounds.interval import UNIT_ROUNDOFF
from ...tensors.tensor import Array

_HALF = Fraction(1, 2)
# Two divisions of 2.5 ulp, one for the scale and one by it, and six other roundings.
COORDINATE_ERROR = 16 * UNIT_ROUNDOFF


class Filter(NamedTuple):
    reach: int
    steepest_slope: float
    # Of one weight.
    error: float


# The terms of the cubic add up to 48 at most, and each is rounded a few times.
FILTERS = {"linear": Filter(1, 1, 8 * UNIT_ROUNDOFF), "cubic": Filter(2, 1.5, 256 * UNIT_ROUNDOFF)}


class Taps(NamedTuple):
    """`places`, `weights` and `is_sure` are (tap, output); the others have a value for each output.

    The places take in all that an implementation may read, also with a weight of zero.
    """

    places: Array
    weights: Array
    # No error of the coordinate makes the weight zero.
    is_sure: Array
    # The sum of the weights' sizes, and the most that errors of the coordinate, and the weights'
    # own roundings, change them in all.
    gain: Array
    drift: Array
    rounding: Array


@dataclass(frozen=True)
class Sampling:
    extent: int
    size: int
    scale: Fraction
    coordinates: str
    # The ends of the part that `tf_crop_and_resize` takes, as shares of the input.
    roi: tuple[Fraction, Fraction]
    # The relative error of a coordinate.
    error: float

    @cached_property
    def _line(self) -> tuple[Fraction, Fraction, Fraction]:
        """Output i lies at origin + i * step. The third is the size of what origin cancels."""
        step, last, gaps = 1 / self.scale, self.extent - 1, self.size - 1
        zero, (start, end) = Fraction(0), self.roi
        match self.coordinates:
            case "align_corners":
                return zero, Fraction(last, gaps) if gaps else zero, zero
            case "asymmetric":
                return zero, step, zero
            case "tf_half_pixel_for_nn":
                return step / 2, step, zero
            case "tf_crop_and_resize":
                terms = (abs(start) + abs(end)) * last
                if not gaps:
                    return (start + end) / 2 * last, zero, terms
                return start * last, (end - start) * last / gaps, terms
            case "pytorch_half_pixel" if not gaps:
                return zero, zero, zero
            case "half_pixel_symmetric":
                centring = (self.extent - self.size * step) / 2
                return centring + step / 2 - _HALF, step, Fraction(self.extent)
        return step / 2 - _HALF, step, Fraction(1)

    @cached_property
    def _is_exact(self) -> bool:
        """Whether f32 holds every step on the way, as when an image's size is doubled."""
        origin, step, _ = self._line
        if origin == 0 and step in (0, 1):
            return self.extent < 2**22
        if self.coordinates == "tf_crop_and_resize" or self.error > COORDINATE_ERROR:
            return False
        if self.coordinates == "half_pixel_symmetric" and self.size * step != self.extent:
            return False
        # An implementation may multiply by the input's extent before it divides by the output's.
        factor = self.extent - (self.coordinates == "align_corners")
        is_power_of_two = (step.numerator * step.denominator).bit_count() == 1
        fits = max(self.size * (factor // (factor & -factor or 1)), self.extent) < 2**22
        return is_power_of_two and fits

    def positions(self, span: slice) -> tuple[Array, Array]:
        """The coordinates of those outputs, and how far f32 arithmetic may move each."""
        origin, step, cancelled = self._line
        outputs = np.arange(span.start, span.stop)
        exact = float(origin) + outputs * float(step)
        error = 0 if self._is_exact else self.error
        terms = np.full(len(outputs), float(cancelled))
        if self.coordinates == "tf_crop_and_resize" and self.size > 1:
            terms = terms * outputs / (self.size - 1) + abs(float(origin))
        return exact, error * (np.abs(exact) + terms)

    def _tied(self, positions: Array, slack: Array) -> Array:
        """With those that are whole or half, but for float64's own error, made so."""
        halves = np.rint(2 * positions) / 2
        return np.where(np.abs(positions - halves) <= slack * 2.0**-26, halves, positions)

    def nearest(self, span: slice, rounding: str) -> tuple[Array, Array, Array]:
        """The right pick of each output, and the first and the last that are allowed."""
        positions, slack = self.positions(span)

        def pick(at: Array) -> Array:
            whole = {
                "round_prefer_floor": lambda: np.ceil(at - 0.5),
                "round_prefer_ceil": lambda: np.floor(at + 0.5),
                "floor": lambda: np.floor(at),
                "ceil": lambda: np.ceil(at),
            }[rounding]()
            return np.asarray(whole.clip(0, self.extent - 1), np.int64)

        return pick(self._tied(positions, slack)), pick(positions - slack), pick(positions + slack)

    def beyond(self, span: slice) -> tuple[Array, Array, Array]:
        """Which outputs lie outside the input: in truth, surely, and perhaps."""
        positions, slack = self.positions(span)
        half = (self.extent - 1) / 2
        excess = np.abs(self._tied(positions, slack) - half) - half
        return excess > 0, excess > slack, excess > -slack

    def _shrink(self, antialias: bool) -> Fraction:
        return min(self.scale, Fraction(1)) if antialias else Fraction(1)

    def reach(self, mode: str, antialias: bool) -> int:
        """The taps on each side."""
        return ceil(FILTERS[mode].reach / self._shrink(antialias))

    def taps(
        self, span: slice, mode: str, cubic_a: float, *, antialias: bool, exclude_outside: bool
    ) -> Taps:
        _, slope, weight_error = FILTERS[mode]
        shrink, reach = float(self._shrink(antialias)), self.reach(mode, antialias)
        positions, slack = self.positions(span)
        # Far outside, every tap is the edge. Near it, an implementation may clamp the coordinate.
        positions = positions.clip(-reach - 1, self.extent + reach)
        first = np.ceil(np.minimum(positions, self.extent - 1) - slack) - reach
        last = np.floor(np.maximum(positions, 0) + slack) + reach
        places = first + np.arange(int((last - first).max()) + 1)[:, None]
        distances = np.abs(places - positions) * shrink
        weights = _filter(mode, cubic_a, distances)
        if exclude_outside:
            weights[(places < 0) | (places >= self.extent)] = 0
        # The weights are divided by their sum, which without those two options is 1.
        total, count = weights.sum(0), 2 * reach + 2 * np.ceil(slack)
        gain = np.abs(weights / total).sum(0)
        each = slope * shrink * slack
        least = np.maximum(np.abs(total) - count * (each + weight_error), 0)
        spread = count * (1 + gain if antialias or exclude_outside else 1) / least
        return Taps(
            np.minimum(places, last).clip(0, self.extent - 1).astype(np.int64),
            weights / total,
            np.abs(weights) > each + weight_error,
            gain,
            spread * each,
            spread * weight_error,
        )


def _filter(mode: str, a: float, distances: Array) -> Array:
    """The triangle, or the cubic convolution kernel of Keys, factored by its roots."""
    if mode == "linear":
        return np.asarray(np.maximum(1 - distances, 0))
    near = (distances - 1) * ((a + 2) * distances**2 - distances - 1)
    far = a * (distances - 1) * (distances - 2) ** 2
    return np.where(distances < 1, near, np.where(distances < 2, far, 0))
