"""Fully connected: each output is a weighted sum of one whole batch item."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from typing import ClassVar

import numpy as np

from ..data.random_shapes import OUTPUT_COUNTS, Dice
from ..keys import Count, key
from ..tensors.blocks import product_blocks
from ..tensors.layouts import nearest_layout
from ..tensors.tensor import Array, Shape
from .shared.dot_product import Product
from .shared.weighted_layer import WeightedLayer


@dataclass(frozen=True, kw_only=True)
class FullyConnected(WeightedLayer):
    name: ClassVar[str] = "fully_connected"

    outputs: int = key(Count())

    @classmethod
    def random_keys(cls, rng: Dice) -> dict[str, object]:
        return super().random_keys(rng) | {"outputs": rng.choice(OUTPUT_COUNTS)}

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
