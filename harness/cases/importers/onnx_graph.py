"""Walks an ONNX graph, and finds each value's type and shape.

The library infers one node at a time here. Given a whole graph, it loses the shapes that exporters
compute from other shapes, so such small values are worked out on the way.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.external_data_helper import load_external_data_for_tensor, uses_external_data

from ....reference.tensors.tensor import Array, Shape
from .onnx_batch import NewBatch
from .onnx_values import Node, Value

_MOST_FOLDED_INTEGERS, _MOST_FOLDED_FLOATS = 4096, 16
# Nodes from which exporters build shapes and limits. None takes longer than its operands are large.
_FOLDED = {
    *("Abs", "Add", "Cast", "Ceil", "Concat", "ConstantOfShape", "Div", "Equal", "Expand", "Floor"),
    *("Gather", "Greater", "Identity", "Less", "Max", "Min", "Mod", "Mul", "Neg", "Not", "Range"),
    *("ReduceProd", "Reshape", "Slice", "Split", "Sqrt", "Squeeze", "Sub", "Tile", "Transpose"),
    *("Unsqueeze", "Where", "Constant", "CastLike", "Flatten"),
}
# ONNX Runtime's own quantised nodes: the standard node of the same shape, and the operands for it.
_QUANTISED = {
    "QLinearAdd": ("Add", slice(0, 4, 3)),
    "QLinearMul": ("Mul", slice(0, 4, 3)),
    "QLinearConcat": ("Concat", slice(2, None, 3)),
    "QLinearAveragePool": ("AveragePool", slice(1)),
    "QLinearGlobalAveragePool": ("GlobalAveragePool", slice(1)),
    "QLinearLeakyRelu": ("LeakyRelu", slice(1)),
    "QLinearSigmoid": ("Sigmoid", slice(1)),
    "QLinearSoftmax": ("Softmax", slice(1)),
    "QGemm": ("Gemm", slice(0, 7, 3)),
}
_GRAPHS = (onnx.AttributeProto.GRAPH, onnx.AttributeProto.GRAPHS)


def dimensions(info: onnx.ValueInfoProto) -> list[int | str] | None:
    """Each is a number or a name, which is empty if it has none."""
    if not info.type.tensor_type.HasField("shape"):
        return None
    return [
        each.dim_value if each.HasField("dim_value") and each.dim_value >= 0 else each.dim_param
        for each in info.type.tensor_type.shape.dim
    ]


def _known_shape(info: onnx.ValueInfoProto, sizes: Mapping[str, int]) -> Shape | None:
    if (written := dimensions(info)) is None:
        return None
    shape = tuple(sizes.get(each, -1) if isinstance(each, str) else each for each in written)
    return None if -1 in shape else shape


def _is_small(value: Value) -> bool:
    is_float = value.element_type in (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)
    most = _MOST_FOLDED_FLOATS if is_float else _MOST_FOLDED_INTEGERS
    return value.shape is not None and prod(value.shape) <= most


def _differ_in_size(*values: Value) -> bool:
    return len({prod(value.shape) for value in values if value.shape is not None}) > 1


class Graph:
    def __init__(
        self,
        model: onnx.ModelProto,
        folder: Path,
        inputs: Mapping[str, Shape],
        sizes: Mapping[str, int],
        new_batch: NewBatch | None = None,
    ) -> None:
        graph = model.graph
        self._model, self._sizes, self._new_batch = model, sizes, new_batch
        self._opsets = {
            each.domain.removeprefix("ai.onnx"): each.version for each in model.opset_import
        }
        # What the file says of other values holds only for the batch that it was saved with.
        self._declared = (
            {} if new_batch else {v.name: v for v in (*graph.value_info, *graph.output)}
        )
        self._values = {
            each.name: Value(
                each.type.tensor_type.elem_type, inputs.get(each.name), lost_at=each.name
            )
            for each in graph.input
        }
        self._values |= {each.name: _stored(each, folder) for each in graph.initializer}
        for sparse in graph.sparse_initializer:
            self._values[sparse.values.name] = Value(sparse.values.data_type, (*sparse.dims,), True)

    def nodes(self) -> list[Node]:
        nodes = [self._node(proto, number) for number, proto in enumerate(self._model.graph.node)]
        for output in self._model.graph.output:
            self._values.get(output.name, Value()).consumers.append(None)
        return nodes

    def _node(self, written: onnx.NodeProto, number: int) -> Node:
        proto, opset = _as_standard(written), self._opsets.get("", 1)
        name = written.name or next(iter(written.output), "") or f"node {number}"
        kind = f"{proto.domain}.{proto.op_type}" if proto.domain else proto.op_type
        inputs = [self._value(each) for each in proto.input]
        node = Node(
            name, written.op_type if kind == proto.op_type else kind, kind, opset, {}, inputs
        )
        given = [value for value in inputs if value]
        for operand in given:
            operand.consumers.append(node)
        varies = proto.domain or proto.op_type.startswith("Random")
        varies = varies or any(each.type in _GRAPHS for each in proto.attribute)
        node.is_constant = kind in ("Shape", "Size") or not (
            varies or any(not value.is_constant for value in given)
        )
        lost_at = next((v.lost_at for v in given if v.shape is None), f"{node.written_kind} {name}")
        node.outputs = [
            Value(is_constant=node.is_constant, lost_at=lost_at, producer=node) if each else None
            for each in proto.output
        ]
        if self._new_batch:
            self._new_batch.adapt(node, number)
        if not proto.domain:
            self._infer(node, proto)
        if self._new_batch:
            self._new_batch.require_followed(node, number)
        for each, value in zip(proto.output, node.outputs, strict=True):
            if value:
                self._values[each] = value
                if value.shape is None and (info := self._declared.get(each)):
                    value.shape = _known_shape(info, self._sizes)
                    value.element_type = info.type.tensor_type.elem_type
        return node

    def _value(self, name: str) -> Value | None:
        if not name:
            return None
        return self._values.setdefault(name, Value(lost_at=f"{name}, which no earlier node makes"))

    def _infer(self, node: Node, proto: onnx.NodeProto) -> None:
        try:
            node.attributes = self._checked_attributes(proto)
            if all(value.shape is not None for value in node.inputs if value):
                self._fill_outputs(node, proto)
        except Exception as error:  # the library raises many kinds on a node that is not valid
            node.fault = " ".join(str(error).split())[:200] or type(error).__name__

    def _checked_attributes(self, proto: onnx.NodeProto) -> dict[str, Any]:
        """With the defaults. The library may crash on a node that fails these checks."""
        opset = self._opsets.get("", 1)
        schema = onnx.defs.get_schema(proto.op_type, opset, "")
        if not any(each.type in _GRAPHS or each.HasField("t") for each in proto.attribute):
            context = onnx.checker.C.CheckerContext()
            context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": opset}
            onnx.checker.check_node(proto, context)
        defaults = (each.default_value for each in schema.attributes.values())
        values = {
            a.name: helper.get_attribute_value(a) for a in (*defaults, *proto.attribute) if a.type
        }
        if any(
            min(values.get(name) or [1]) < 1 for name in ("strides", "dilations", "kernel_shape")
        ):
            raise ValueError("a stride, dilation or kernel size is below 1")
        return values

    def _fill_outputs(self, node: Node, proto: onnx.NodeProto) -> None:
        operands = dict(zip(proto.input, node.inputs, strict=True))
        # Unlike runtimes, the library's older pools count a window that starts in the padding.
        opset = max(node.opset, 22) if node.attributes.get("ceil_mode") else node.opset
        alone = _alone(proto, {n: v for n, v in operands.items() if v}, opset)
        inferred = onnx.shape_inference.infer_shapes(alone, strict_mode=True).graph.value_info
        outputs = {n: value for n, value in zip(proto.output, node.outputs, strict=True) if value}
        for info in (each for each in inferred if each.name in outputs):
            outputs[info.name].element_type = info.type.tensor_type.elem_type
            outputs[info.name].shape = _known_shape(info, {})
        first, result = next(iter(node.inputs), None), node.outputs[0]
        if node.kind == "Reshape" and first and result and _differ_in_size(first, result):
            result.shape = None
            raise ValueError("it changes the number of elements")
        is_known = all(value.data is not None for value in operands.values() if value)
        if node.kind in ("Shape", "Size") and first and result:
            extents = np.array(first.shape, np.int64)
            part = extents[node.attributes.get("start") : node.attributes.get("end")]
            result.data = part if node.kind == "Shape" else np.asarray(extents.prod())
        elif node.kind in _FOLDED and is_known and all(map(_is_small, outputs.values())):
            for name, data in _evaluated(alone, list(outputs)):
                outputs[name].data = data


def _stored(tensor: onnx.TensorProto, folder: Path) -> Value:
    value = Value(tensor.data_type, tuple(tensor.dims), is_constant=True)
    if _is_small(value):
        # Only the shape of a weight matters, so its file may be missing.
        with suppress(Exception):
            if uses_external_data(tensor):
                load_external_data_for_tensor(tensor, str(folder))
            value.data = numpy_helper.to_array(tensor, str(folder))
    return value


def _as_standard(proto: onnx.NodeProto) -> onnx.NodeProto:
    standard = onnx.NodeProto()
    if proto.domain == "ai.onnx":
        standard.CopyFrom(proto)
        standard.domain = ""
        return standard
    is_transposed = any(each.name == "channels_last" and each.i for each in proto.attribute)
    if proto.domain != "com.microsoft" or proto.op_type not in _QUANTISED or is_transposed:
        return proto
    standard.op_type, operands = _QUANTISED[proto.op_type]
    standard.input.extend(filter(None, proto.input[operands]))
    standard.output.extend(proto.output)
    standard.attribute.extend(
        a for a in proto.attribute if a.name not in ("channels_last", "opset")
    )
    return standard


def _alone(proto: onnx.NodeProto, operands: Mapping[str, Value], opset: int) -> onnx.ModelProto:
    """A model of that one node."""
    unknown = [
        helper.make_tensor_value_info(name, value.element_type, value.shape)
        for name, value in operands.items()
        if value.data is None
    ]
    known = [numpy_helper.from_array(v.data, n) for n, v in operands.items() if v.data is not None]
    graph = helper.make_graph([proto], "alone", unknown, [], known)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def _evaluated(model: onnx.ModelProto, names: Sequence[str]) -> Iterator[tuple[str, Array]]:
    from onnx.reference import ReferenceEvaluator  # takes a second, and many models never need it

    with np.errstate(all="ignore"):
        results = ReferenceEvaluator(model).run(list(names), {})
    return zip(names, map(np.asarray, results), strict=True)
