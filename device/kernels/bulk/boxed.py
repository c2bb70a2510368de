"""A matrix product as views of its tensors, and the boxes that cut its rows into tiles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Self

from ...codegen.loop_nest import Axis
from ...codegen.sizes import ceil_div, evenly
from ..tiles.contraction import Contraction
from .views import LONGEST_SIDE, Dimension, View


@dataclass(frozen=True)
class Boxed:
    """Indices have names, and are listed fastest first. A tile spans the first of the columns and
    of the depth, and up to three of the rows, which the source and the result have in that order.
    """

    groups: Mapping[str, int]
    rows: Mapping[str, int]
    columns: Mapping[str, int]
    depth: Mapping[str, int]
    source: View
    factor: View
    result: View
    # By index.
    bias_pitches: Mapping[str, int]
    scaling: Mapping[str, float]

    @classmethod
    def of(cls, product: Contraction) -> Self:
        """For one whose source needs no bounds."""
        nests = {"g": product.groups, "r": product.rows, "c": product.columns, "k": product.depth}
        axes = {
            f"{kind}{number}": axis
            for kind, nest in nests.items()
            for number, axis in enumerate(nest.axes or [Axis(1, {})])
        }

        def view(buffer: str, origin: int, target: str, along: str, across: str) -> View:
            def pitch(name: str) -> int:
                return axes[name].pitches.get(target, 0)

            if target != "OUTPUT" and pitch(across) == 1:
                along, across = across, along
            others = [name for name in axes if pitch(name) and name not in (along, across)]
            names = (along, across, *sorted(others, key=lambda name: name[0] != "r"))
            return View(buffer, origin, [Dimension(n, axes[n].extent, pitch(n)) for n in names])

        groups, rows, columns, depth = (
            {name: axis.extent for name, axis in axes.items() if name[0] == kind} for kind in nests
        )
        return cls(
            groups,
            rows,
            columns,
            depth,
            source=view(product.source, product.source_origin, "SOURCE", "k0", "r0"),
            factor=view(product.factor, product.factor_origin, "WEIGHTS", "k0", "c0"),
            result=view("output", product.output_origin, "OUTPUT", "c0", "r0"),
            bias_pitches={name: axis.pitches.get("BIAS", 0) for name, axis in axes.items()},
            scaling=product.scaling,
        )

    @property
    def bias(self) -> View:
        pitched = (d._replace(pitch=self.bias_pitches[d.name]) for d in self.result.dimensions)
        return View("bias", 0, list(pitched))

    def is_across(self, view: View) -> bool:
        """Whether the lines of its boxes are the terms."""
        return view.dimensions[0].name not in self.depth

    def row_box(self, lines: int) -> dict[str, int]:
        """The sides that cover the rows in the fewest boxes of up to that many lines."""
        if self.is_across(self.source):
            return {next(iter(self.rows)): lines}
        strides = {each.name: each.stride for each in self.source.dimensions}
        names = list(self.rows)[:3]
        axes = tuple((self.rows[name], LONGEST_SIDE // strides[name]) for name in names)
        return dict(zip(names, _best_sides(axes, lines)[1], strict=True))


@cache
def _best_sides(axes: Sequence[tuple[int, int]], lines: int) -> tuple[int, tuple[int, ...]]:
    """The count of boxes and their sides, given each axis's extent and longest side."""
    (extent, longest), others = axes[0], axes[1:]
    most = min(extent, longest, lines)
    if not others:
        return ceil_div(extent, most), (evenly(extent, most),)
    # Only the shortest side that gives each count is worth trying. A tie goes to the longer.
    sides = dict.fromkeys(evenly(extent, side) for side in range(most, 0, -1))
    rests = ((side, *_best_sides(others, lines // side)) for side in sides)
    choices = ((ceil_div(extent, side) * count, (side, *rest)) for side, count, rest in rests)
    return min(choices, key=lambda choice: choice[0])


def boxes_in(indices: Mapping[str, int], box: Mapping[str, int]) -> int:
    return prod(ceil_div(extent, box.get(name, 1)) for name, extent in indices.items())
