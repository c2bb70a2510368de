"""An ONNX graph's nodes and values, with their types and shapes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from onnx import NodeProto

from ....reference.tensors.tensor import Array, Shape

# What the kinds of ONNX Runtime's own nodes start with.
ORT = "com.microsoft."

# A shape of which some extents may not be known.
Outline = tuple[int | None, ...]


def shape_in(outline: Outline | None) -> Shape | None:
    """If every extent is known."""
    if outline is None or None in outline:
        return None
    return tuple(extent or 0 for extent in outline)


def completed(outline: Outline | None, other: Outline | None) -> Outline | None:
    """With the other's extents where its own are not known."""
    if outline is None or other is None or len(outline) != len(other):
        return other if outline is None else outline
    return tuple(b if a is None else a for a, b in zip(outline, other, strict=True))


class Result(NamedTuple):
    """What can be told of one of a node's outputs."""

    element_type: int = 0
    outline: Outline | None = None


@dataclass(eq=False)
class Value:
    # One of TensorProto's, or 0 if it is not known.
    element_type: int = 0
    shape: Shape | None = None
    # It does not depend on the values of the model's inputs.
    is_constant: bool = False
    data: Array | None = None
    # Where the shape was lost, if it is not known.
    lost_at: str = ""
    producer: "Node | None" = None
    # None stands for the model's caller, and for the inside of a loop.
    consumers: list["Node | None"] = field(default_factory=list)
    name: str = ""
    # The name of the latest assumption on which its shape or data rest, if there is one.
    rests_on: str = ""
    # Of a sequence. Its own shape is that of its first member.
    members: list[Shape] | None = None


@dataclass(eq=False)
class Node:
    name: str
    # With its domain, unless that is the standard one.
    kind: str
    opset: int
    # With the defaults, for a standard node.
    attributes: dict[str, Any]
    inputs: list[Value | None]
    outputs: list[Value | None] = field(default_factory=list)
    # Why the node is not valid.
    fault: str = ""
    is_constant: bool = False
    proto: NodeProto = field(default_factory=NodeProto)

    def operand(self, place: int) -> Value | None:
        return self.inputs[place] if place < len(self.inputs) else None

    def operand_shape(self, place: int) -> Shape:
        """Empty if there is no such operand, or its shape is not known."""
        value = self.operand(place)
        return value.shape or () if value else ()

    @property
    def operands(self) -> dict[str, Value]:
        return {value.name: value for value in self.inputs if value}

    def fill(self, results: Sequence[Result]) -> None:
        for value, result in zip(self.outputs, results, strict=False):
            if value:
                value.element_type, value.shape = result.element_type, shape_in(result.outline)

    @property
    def rests_on(self) -> str:
        values = (*self.outputs, *self.inputs)
        return next((value.rests_on for value in values if value and value.rests_on), "")
