"""Carries a new batch size through a model that was saved with a fixed one.

Such a model has the batch in its constants. Each of its nodes is held against the same node at the
saved size, so that a guess never passes for a fact.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from ....reference.errors import InputError, quoted
from ....reference.tensors.tensor import Shape
from .onnx_values import Node, Value

# By kind, the operand that holds the output's shape.
_SHAPE_OPERANDS = {"Reshape": 1, "Resize": 3}


class NewBatch:
    def __init__(self, old: int, new: int, saved_nodes: Sequence[Node]) -> None:
        self.old, self.new = old, new
        self._saved = {tuple(node.proto.output): node for node in saved_nodes}

    def _as_saved(self, node: Node) -> Node:
        """A node in a branch that the saved batch does not take is held against itself."""
        saved = self._saved.get(tuple(node.proto.output), node)
        return saved if len(saved.inputs) == len(node.inputs) else node

    def adapt(self, node: Node) -> None:
        """Put the new batch into a constant shape, where its place is certain."""
        if node.kind == "Concat":
            self._stretch_constants(node)
        saved, place = self._as_saved(node), _SHAPE_OPERANDS.get(node.kind, len(node.inputs))
        if place >= len(node.inputs) or not node.outputs:
            return
        target, before = node.inputs[place], saved.inputs[place]
        now, then, result = (_shape(v) for v in (node.inputs[0], saved.inputs[0], saved.outputs[0]))
        if not (target and before and result and len(now) == len(then)) or now == then:
            return
        if (
            target.data is None
            or before.data is None
            or not np.array_equal(target.data, before.data)
        ):
            return  # it is computed from the new shapes
        axis = next(n for n, extent in enumerate(then) if extent != now[n])
        outer = prod(then[:axis])
        same = (
            n for n, size in enumerate(result) if (prod(result[:n]), size) == (outer, then[axis])
        )
        if (found := next(same, 0 if outer == 1 else None)) is not None and target.data.size:
            data = np.array(result, np.int64)
            data[found] = data[found] * self.new // self.old
            node.inputs[place] = Value(
                target.element_type, data.shape, True, data, name=target.name
            )

    def _stretch_constants(self, node: Node) -> None:
        """A class token, say, was repeated for the saved batch when the model was exported."""
        axis = next((each.i for each in node.proto.attribute if each.name == "axis"), 0)
        if not any(_shape(value)[:1] == (self.new,) for value in node.inputs):
            return
        for place, value in enumerate(node.inputs):
            shape = _shape(value)
            if value and value.is_constant and shape[:1] == (self.old,) and axis % len(shape):
                node.inputs[place] = replace(value, shape=(self.new, *shape[1:]), data=None)

    def require_followed(self, node: Node) -> None:
        saved = self._as_saved(node)
        changed = any(
            _shape(a) != _shape(b) for a, b in zip(node.inputs, saved.inputs, strict=True)
        )
        is_inferred = node.fault or any(v and v.shape is not None for v in node.outputs)
        if (
            not (changed and is_inferred)
            or saved.fault
            or node.is_constant
            or node.kind.startswith("Reduce")
        ):
            return
        now, then = (_shape(next(iter(each.outputs), None)) for each in (node, saved))
        if then and not (now and prod(now) * self.old == prod(then) * self.new):
            raise InputError(
                f"it was saved for batch {self.old}, and --batch cannot be carried through "
                f"{node.kind} {quoted(node.name)}; export it with a symbolic batch"
            )

    def carried(self, node: Node, place: int) -> Shape:
        """An output's saved shape with the new batch first, if it had the old one there."""
        saved = _shape(self._as_saved(node).outputs[place])
        return (self.new, *saved[1:]) if saved[:1] == (self.old,) else ()


def _shape(value: Value | None) -> tuple[int, ...]:
    return value.shape or () if value else ()
