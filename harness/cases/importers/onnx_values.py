"""An ONNX graph's nodes and values, with their types and shapes."""

from dataclasses import dataclass, field
from typing import Any

from ....reference.tensors.tensor import Array, Shape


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
    # None stands for the model's caller.
    consumers: list["Node | None"] = field(default_factory=list)


@dataclass(eq=False)
class Node:
    name: str
    # As in the file, and as the standard node that it is read as.
    written_kind: str
    kind: str
    opset: int
    attributes: dict[str, Any]
    inputs: list[Value | None]
    outputs: list[Value | None] = field(default_factory=list)
    # Why the node is not valid.
    fault: str = ""
    is_constant: bool = False
