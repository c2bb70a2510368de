"""Walks an ONNX graph, and finds each value's type and shape.

The library infers one node at a time here. Given a whole graph, it loses the shapes that exporters
compute from other shapes, and all those after a node that it does not know. A shape comes from the
first of these that has it: inference, the file's own declaration, and an assumption.
"""

from collections.abc import Mapping
from pathlib import Path

import onnx

from ....reference.tensors.tensor import Shape
from . import onnx_branches as branches
from .onnx_batch import NewBatch
from .onnx_folding import stored
from .onnx_guesses import Guesses
from .onnx_inference import infer
from .onnx_sizes import Declarations
from .onnx_values import Node, Outline, Result, Value, completed, shape_in


def _standard(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


class Graph:
    def __init__(
        self,
        model: onnx.ModelProto,
        folder: Path,
        inputs: Mapping[str, Shape],
        sizes: Mapping[str, int],
        new_batch: NewBatch | None = None,
    ) -> None:
        self._graph, self._folder, self._new_batch = model.graph, folder, new_batch
        self._opsets = {"": 1} | {_standard(o.domain): o.version for o in model.opset_import}
        self._declared, self.guesses = Declarations(sizes), Guesses(sizes)
        self._values: dict[str, Value] = {}
        for each in model.graph.input:
            element_type, name = each.type.tensor_type.elem_type, each.name
            self._values[name] = Value(element_type, inputs.get(name), lost_at=name, name=name)
        self._enter(model.graph)

    def _enter(self, graph: onnx.GraphProto) -> None:
        # What the file says of its values holds only for the batch that it was saved with.
        if not self._new_batch:
            self._declared.add(graph)
        self._values |= {each.name: stored(each, self._folder) for each in graph.initializer}
        for sparse in graph.sparse_initializer:
            name, element_type = sparse.values.name, sparse.values.data_type
            self._values[name] = Value(element_type, (*sparse.dims,), True, name=name)

    def nodes(self) -> list[Node]:
        protos, nodes = list(self._graph.node), list[Node]()
        while (number := len(nodes)) < len(protos):
            if inside := self._inside_if(protos[number]):
                protos[number : number + 1] = inside
                continue
            node = self._node(protos[number], number)
            declared = [self._declared.outline(value) if value else None for value in node.outputs]
            if (guessed := self.guesses.revise(node, declared)) is not None:
                del nodes[guessed:]
                continue
            nodes.append(node)
            for value, outline in zip(node.outputs, declared, strict=True):
                if value:
                    self._settle(value, node, shape_in(outline))
        for node in nodes:
            for value in filter(None, node.inputs):
                value.consumers.append(None if node.proto.domain == branches.EITHER else node)
        captured = (name for node in nodes for name in branches.outer_names(node.proto))
        for name in (*captured, *(each.name for each in self._graph.output)):
            self._values.get(name, Value()).consumers.append(None)
        return nodes

    def _inside_if(self, proto: onnx.NodeProto) -> list[onnx.NodeProto]:
        """The branch that is taken, or both if that depends on the data."""
        if proto.op_type != "If" or _standard(proto.domain) or not (proto.input and proto.output):
            return []
        try:
            graphs = [branches.branch(proto, name) for name in ("then_branch", "else_branch")]
        except (TypeError, ValueError):
            return []
        if (holds := self.guesses.condition(self._values.get(proto.input[0], Value()))) is not None:
            del graphs[1 if holds else 0]
        for graph in graphs:
            self._enter(graph)
        return branches.in_place_of(proto, graphs)

    def _node(self, proto: onnx.NodeProto, number: int) -> Node:
        proto.domain = _standard(proto.domain)
        is_either = proto.domain == branches.EITHER
        name = proto.name or next(iter(proto.output), "") or f"node {number}"
        kind = (
            f"{proto.domain}.{proto.op_type}" if proto.domain and not is_either else proto.op_type
        )
        inputs = [self._value(each) for each in proto.input]
        node = Node(name, kind, self._opsets[""], {}, inputs, proto=proto)
        given = list(filter(None, inputs))
        lost_at = next((v.lost_at for v in given if v.shape is None), f"{kind} {name}")
        rests_on = self.guesses.latest(given)
        node.outputs = [
            Value(lost_at=lost_at, producer=node, name=each, rests_on=rests_on) if each else None
            for each in proto.output
        ]
        if is_either:
            self.guesses.either(node, number)
            return node
        if self._new_batch:
            self._new_batch.adapt(node)
        results = infer(node, self._opsets, self._folder)
        if self._new_batch and not rests_on:
            self._new_batch.require_followed(node)
        self._recover(node, [*results, *[Result()] * len(node.outputs)], number)
        return node

    def _value(self, name: str) -> Value | None:
        if not name:
            return None
        missing = Value(lost_at=f"{name}, which no earlier node makes", name=name)
        return self._values.setdefault(name, missing)

    def _recover(self, node: Node, results: list[Result], number: int) -> None:
        """Give shapes to the outputs that inference left without."""
        lost: dict[int, Outline | None] = {}
        for place, value in enumerate(node.outputs):
            if value and value.shape is None:
                lost[place] = completed(results[place].outline, self._declared.outline(value))
                value.element_type = value.element_type or self._declared.element_type(value)
        is_open = any(shape_in(outline) is None for outline in lost.values())
        if is_open and results[0].element_type and self.guesses.suppose_sizes(node, self._opsets):
            return
        for place, outline in lost.items():
            carried = self._new_batch and self._new_batch.carried(node, place)
            self.guesses.complete(node, place, outline, carried or None, number)

    def _settle(self, value: Value, node: Node, declared: Shape | None) -> None:
        """A declared shape ends what was assumed before it."""
        self._values[value.name] = value
        if not value.rests_on:
            self._declared.learn(value)
        elif declared is not None and value.data is None and value.rests_on != value.name:
            if declared != value.shape:
                node.fault = f"its result is declared with another shape, {declared}"
            value.shape, value.rests_on = declared, ""
