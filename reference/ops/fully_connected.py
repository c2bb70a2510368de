"""Fully connected: each output is a weighted sum of one whole batch item."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from typing import ClassVar

import numpy as np

from ..bounds.interval import Expected
from ..data.drafts import Draft
from ..data.patterns import Arrays, Pattern
from ..data.random_shapes import OUTPUT_COUNTS, SIZES, Dice, joined
from ..errors import InputError
from ..keys import Count, key
from ..tensors.blocks import blocks, product_blocks
from ..tensors.formats.format import FloatFormat
from ..tensors.layouts import nearest_layout
from ..tensors.tensor import Array, Shape, Tensor
from .shared.dot_product import Product
from .shared.formatted_data import formatted_patterns
from .shared.formatted_sums import INPUTS_AT_ONCE, FormattedSums, row_blocks, working_bytes
from .shared.formatted_weights import SAME, FormattedWeights, drafted_format, random_format
from .shared.weighted_layer import WeightedLayer

# Of the draws for random cases. Those with 8-bit inputs are drawn again.
_FORMATTED_SHARE = 0.5


@dataclass(frozen=True, kw_only=True)
class FullyConnected(FormattedWeights, WeightedLayer):
    name: ClassVar[str] = "fully_connected"

    outputs: int = key(Count())

    @classmethod
    def random_keys(cls, rng: Dice) -> dict[str, object]:
        keys = super().random_keys(rng) | {"outputs": rng.choice(OUTPUT_COUNTS)}
        if rng.random() < _FORMATTED_SHARE:
            terms, format_keys = random_format(rng)
            keys |= format_keys | {"input": joined((rng.choice((1, 1, *SIZES)), terms))}
        return keys

    @classmethod
    def drafted_keys(cls, draft: Draft) -> dict[str, object]:
        terms, keys = drafted_format(draft, "features")
        if keys["weights"] == SAME:
            return keys | super().drafted_keys(draft)
        return keys | {"input": joined((draft.size("batch"), terms))}

    def validate(self) -> None:
        if self.weights not in (None, FloatFormat(self.dtype)):
            if len(self.input) > 2:
                raise InputError(
                    f"weights={self.weights} needs a matrix as its input; "
                    f"write input={self.input[0]}x{self.terms}"
                )
            if self.weights_layout != "oi":
                raise InputError(f"weights={self.weights} lie row by row; leave weights_layout out")
        super().validate()

    def layouts(self, rank: int) -> tuple[str, ...]:
        return ("bf", "fb") if self.weights else super().layouts(rank)

    @property
    def input_tensors(self) -> dict[str, Tensor]:
        tensors = super().input_tensors
        return tensors | self.format_tensors(self.weights_layout) if self.weights else tensors

    @property
    def named_sizes(self) -> Mapping[str, int]:
        return {"batch": self.input[0], "inputs": self.terms, "outputs": self.outputs}

    @property
    def output_rank(self) -> int:
        return 2

    @property
    def default_out_layout(self) -> str:
        return nearest_layout(self.layout, 2)

    @property
    def output_shape(self) -> Shape:
        return (self.input[0], self.outputs)

    @property
    def weights_shape(self) -> Shape:
        return (self.outputs, *self.input[1:])

    @property
    def terms(self) -> int:
        return prod(self.input[1:])

    def products(self, data: Array, weights: Array) -> Iterator[Product]:
        for (_, outputs), batches in product_blocks((1, self.outputs), self.input[:1], self.terms):
            left = weights[outputs].astype(np.float64).reshape(-1, self.terms)
            for (batch,) in self.sampled(batches):
                right = data[batch].astype(np.float64).reshape(-1, self.terms).T
                yield Product((batch, outputs), left, right, np.transpose)

    @property
    def reference_work(self) -> int:
        return super().reference_work + (self.outputs * self.terms if self.weights else 0)

    @property
    def working_bytes(self) -> int:
        return super().working_bytes + (working_bytes(self) if self.weights else 0)

    def patterns(self) -> list[Pattern]:
        return formatted_patterns(self) if self.weights else super().patterns()

    def reference(self, inputs: Arrays) -> Iterator[Expected]:
        return self._of_formatted(inputs) if self.weights else super().reference(inputs)

    def _of_formatted(self, inputs: Arrays) -> Iterator[Expected]:
        sums = FormattedSums(self)
        biases = np.broadcast_to(inputs.get("bias", 0), self.output_shape)
        for batch, _ in self.sampled(blocks(self.input, INPUTS_AT_ONCE, whole=(1,))):
            data = sums.inputs(inputs["input"][batch])
            for outputs in self.sampled(row_blocks(self.outputs, self.terms, len(data.values))):
                weights = sums.weights(self.stored_rows(inputs, outputs))
                total = sums.total(data, weights, biases[batch, outputs].astype(np.float64))
                yield Expected("output", (batch, outputs), self.activated(total))
