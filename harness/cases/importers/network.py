"""What an importer makes of a file."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ....reference.op import Op
from ....reference.ops.catalogue import OPS
from ....reference.tensors.tensor import shape_text


class Layer(NamedTuple):
    name: str
    op: Op
    # How often it occurs in the network.
    repeats: int = 1


class Uncovered(NamedTuple):
    name: str
    kind: str
    reason: str


class Assumption(NamedTuple):
    """What a model does not say of one of its values."""

    name: str
    # Of the node that makes the value.
    kind: str
    assumed: str


@dataclass
class Network:
    layers: list[Layer] = field(default_factory=list)
    uncovered: list[Uncovered] = field(default_factory=list)
    # Of a model: the nodes that only reshape or hold constants, and those that are part of a layer.
    passed_over: int | None = None
    fused: int = 0
    # The layers after the first of nodes that have several.
    further: int = 0
    assumptions: list[Assumption] = field(default_factory=list)
    # The covered nodes whose shapes rest on those.
    resting: int = 0
    # Which part it is, where a source gives several.
    part: str = ""
    # The sizes that a model leaves open.
    dims: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)


def case_of(op: str, **keys: object) -> Op:
    """Raises InputError if there is no such case. A sequence of numbers is a shape."""

    def text(value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return shape_text(tuple(value)) if isinstance(value, list | tuple) else str(value)

    return OPS[op].from_text({name: text(value) for name, value in keys.items()})


def distinct(layers: Iterable[Layer]) -> list[Layer]:
    """Equal layers as one, under the first one's name."""
    found: dict[Op, Layer] = {}
    for layer in layers:
        first = found.get(layer.op)
        found[layer.op] = first._replace(repeats=first.repeats + layer.repeats) if first else layer
    return list(found.values())
