"""The logits of a softmax, which are its input scaled and masked."""

from collections.abc import Callable, Iterator

import numpy as np

from ...bounds.interval import growth, is_power_of_two
from ...data.patterns import Arrays
from ...tensors.blocks import Region, Sets
from ...tensors.tensor import Array, Shape
from .masks import Masked, as_bias
from .several_inputs import stretched_part


class Logits(Sets):
    """Whole sets, which are scaled and masked as they are read."""

    def __init__(
        self, op: Masked, scale: float, inputs: Arrays, region: Region, axes: Shape
    ) -> None:
        super().__init__(inputs["input"], region, axes)
        self._op, self._scale, self._inputs = op, scale, inputs
        self._is_plain = scale == 1 and op.mask == "none"

    def _bias(self, place: Region) -> Array:
        mask = self._inputs.get("mask")
        return np.zeros(()) if mask is None else as_bias(stretched_part(mask, place))

    def parts(self) -> Iterator[tuple[Region, Array]]:
        for place, x in super().parts():
            if self._is_plain:
                yield place, x
            else:
                bias = self._bias(place)
                yield place, np.where(bias == -np.inf, bias, x * self._scale + bias)

    def errors(self, place: Region) -> Array:
        """Of the logits there. The scale, the product and the sum may each round."""
        op, bias = self._op, np.abs(self._bias(place))
        sizes = np.abs(self._inputs["input"][place].astype(np.float64))
        keeps_bits = is_power_of_two(np.array(self._scale)) & (not op.step_error)
        is_exact = (sizes == 0) | (keeps_bits & (bias == 0))
        rounding = (growth(1) + op.step_error) * (3 * sizes * self._scale + bias)
        errors = np.where(is_exact, 0, rounding + 2 * op.step_floor)
        errors += np.where(sizes < op.flushed_below(op.dtype), sizes * self._scale, 0)
        errors += np.where(bias < op.flushed_below(op.mask_dtype), bias, 0)
        return np.where(errors < np.inf, errors, 0)

    def reduce_errors(self, term: Callable[[Array, Array], Array]) -> Array:
        """Add up `term` of each logit and its error. It must be 0 where the error is."""
        if self._is_plain:
            return np.zeros(())
        return self._combined((term(x, self.errors(place)) for place, x in self.parts()), np.add)

    def hides_extremes(self) -> Array:
        """Whether a set has NaN or +inf in its input, which adding a mask does not hide."""
        if self._op.mask == "none":
            return np.array(False)
        return self._combined((~(x < np.inf) for _, x in super().parts()), np.logical_or)
