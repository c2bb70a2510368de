"""Mean-variance normalisation within each batch item: layer norm and instance norm."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import ClassVar

import numpy as np

from ..bounds.interval import Expected
from ..data.patterns import Arrays, Pattern, Random, fill, normal, signed, uniform
from ..errors import InputError
from ..keys import Real, Word, key
from ..tensors.blocks import Region, Sets
from ..tensors.dtypes import FLOATS, DType
from ..tensors.tensor import AXES, Array, Shape, Tensor, shape_text
from .batch_norm import BatchNorm
from .shared.normalisation import Normalisation
from .shared.several_inputs import stretched_part


@dataclass(frozen=True, kw_only=True)
class Mvn(Normalisation):
    name: ClassVar[str] = "mvn"
    dtypes: ClassVar[tuple[DType, ...]] = FLOATS

    axis: str = key(Word("x", "f", "yx", "fyx", default=lambda op: AXES[len(op.input)][-1]))
    epsilon: float = key(Real("1e-5", sample="0.001", also=("1e-6", "0.1")))
    scale_shift: str = key(Word("no", "yes", "feature"))

    def validate(self) -> None:
        super().validate()
        if not self.set_axes:
            raise InputError(f"input={shape_text(self.input)} has no axis {self.axis}; use f")

    @property
    def set_axes(self) -> str:
        """The axes along which the members of one set lie."""
        axes = AXES[len(self.input)]
        return {"x": axes[2:][-1:], "f": "f", "yx": axes[2:], "fyx": axes[1:]}[self.axis]

    @property
    def reduced_axes(self) -> Shape:
        return tuple(map(AXES[len(self.input)].index, self.set_axes))

    @property
    def scale_shape(self) -> Shape:
        """Of the scale and the shift, as they broadcast against the input."""
        axes = (1,) if self.scale_shift == "feature" else self.reduced_axes
        return tuple(extent if axis in axes else 1 for axis, extent in enumerate(self.input))

    @property
    def input_tensors(self) -> dict[str, Tensor]:
        names = ["scale", "shift"] * (self.scale_shift != "no")
        vector = Tensor((prod(self.scale_shape),), self.dtype)
        return super().input_tensors | dict.fromkeys(names, vector)

    @property
    def flops(self) -> int:
        return 7 * prod(self.input)

    def reference(self, inputs: Arrays) -> Iterator[Expected]:
        def part(name: str, absent: float, region: Region) -> Array | float:
            if name not in self.input_tensors:
                return absent
            return stretched_part(inputs[name].reshape(self.scale_shape), region).astype(np.float64)

        for sets in self.sampled(Sets.covering(inputs["input"], self.reduced_axes)):
            yield from self.normalised(
                sets, self.statistics(sets), lambda at: (part("scale", 1, at), part("shift", 0, at))
            )

    def patterns(self) -> list[Pattern]:
        """Those of a batch norm that has a feature for each set."""
        twin = BatchNorm(
            input=(1, prod(self.input) // self.count, self.count),
            dtype=self.dtype,
            out_dtype=self.out_dtype,
            arithmetic=self.arithmetic,
        )
        return [replace(each, make=partial(self._from_features, each)) for each in twin.patterns()]

    def _from_features(self, pattern: Pattern, random: Random) -> Arrays:
        order = sorted(range(len(self.input)), key=lambda axis: axis in self.reduced_axes)
        sets = pattern.make(random)["input"].reshape([self.input[axis] for axis in order])
        draws = {"scale": signed(random, uniform(random, 0.5, 2)), "shift": normal(random)}
        vectors = {n: fill(t, draws[n]) for n, t in self.input_tensors.items() if n in draws}
        return {"input": sets.transpose(np.argsort(order)), **vectors}
