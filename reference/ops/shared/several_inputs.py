"""Ops whose `input` key joins several shapes with `+`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from ...errors import InputError
from ...keys import InputShape
from ...op import Op
from ...tensors.blocks import Region
from ...tensors.tensor import Array, Shape, Tensor, shape_text

# OpenCL lets a kernel have at least 128 buffers.
MOST_INPUTS = 100
# For an op that may take several launches.
MOST_SHAPES = 1000


def parse_shapes(text: str, most: int = MOST_SHAPES) -> list[Shape]:
    if text.count("+") >= most:
        raise InputError(f"input has too many shapes; the limit is {most}")
    return [InputShape().parse("input", part.strip(), None) for part in text.split("+")]


def shapes_text(shapes: Iterable[Shape]) -> str:
    return "+".join(map(shape_text, shapes))


def broadcast(shapes: Sequence[Shape]) -> Shape | None:
    """The shape to which each stretches along its axes of extent 1, if there is one."""
    columns = list(zip(*shapes, strict=True))
    fits = all(len({*extents} - {1}) <= 1 for extents in columns)
    return tuple(map(max, columns)) if fits else None


def stretched_part(values: Array, region: Region) -> Array:
    """What a broadcast tensor gives to that block of the output."""
    spans = zip(region, values.shape, strict=False)
    return values[*(span if extent > 1 else slice(None) for span, extent in spans)]


@dataclass(frozen=True, kw_only=True)
class SeveralInputs(Op):
    """`input` holds the first shape. The tensors are named input, input_1, input_2 and so on."""

    example_input: ClassVar[str]
    most_inputs: ClassVar[int] = MOST_INPUTS

    later_inputs: tuple[Shape, ...] = ()

    def __post_init__(self) -> None:
        text: object = self.input
        if text is None:
            raise InputError(f"{self.name} needs 'input'; add :input={self.example_input}")
        if isinstance(text, str):
            first, *later = parse_shapes(text, self.most_inputs)
            object.__setattr__(self, "input", first)
            object.__setattr__(self, "later_inputs", tuple(later))
        if not self.later_inputs:
            raise InputError(
                f"{self.name} needs several shapes; join them as in input={self.example_input}"
            )
        if any(len(shape) != len(self.input) for shape in self.later_inputs):
            raise InputError(
                f"the shapes of {self.name} differ in rank; write each with as many extents, "
                f"as in input={self.example_input}"
            )
        super().__post_init__()

    def to_text(self) -> dict[str, str]:
        return super().to_text() | {"input": shapes_text(self.input_shapes)}

    @classmethod
    def with_batch(cls, input_text: str, batch: int) -> str:
        """A shape that is broadcast along the batch stays so."""
        shapes = [shape.strip().partition("x") for shape in input_text.split("+")]
        kept = "1" if len({first for first, _, _ in shapes}) > 1 else None
        return "+".join(f"{kept if b == kept else batch}{x}{rest}" for b, x, rest in shapes)

    @property
    def input_shapes(self) -> tuple[Shape, ...]:
        return (self.input, *self.later_inputs)

    @property
    def input_tensors(self) -> dict[str, Tensor]:
        return {
            f"input_{n}" if n else "input": Tensor(shape, self.dtype, self.layout, self.in_pad)
            for n, shape in enumerate(self.input_shapes)
        }
