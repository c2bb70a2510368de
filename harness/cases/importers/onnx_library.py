"""Asks the onnx library about one node at a time. It raises many kinds on one that is not valid."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from math import prod
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.defs import OpSchema

from ....reference.tensors.tensor import Array
from .onnx_values import Node, Result, Value, shape_in

_LIKELY_TYPES = (TensorProto.FLOAT, TensorProto.UINT8, TensorProto.INT64, TensorProto.BOOL)
_CONVOLUTIONS = ("Conv", "ConvInteger", "ConvTranspose", "DeformConv", "QLinearConv")


def dimensions(info: onnx.ValueInfoProto) -> list[int | str] | None:
    """Each is a number or a name, which is empty if it has none."""
    if not info.type.tensor_type.HasField("shape"):
        return None
    return [
        each.dim_value if each.HasField("dim_value") and each.dim_value >= 0 else each.dim_param
        for each in info.type.tensor_type.shape.dim
    ]


def type_name(element_type: int) -> str:
    is_known = element_type in TensorProto.DataType.values()
    return str(TensorProto.DataType.Name(element_type if is_known else 0)).lower()


def subgraphs(proto: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [
        g for each in proto.attribute for g in ([each.g] if each.HasField("g") else each.graphs)
    ]


@cache
def _histories() -> dict[tuple[str, str], list[OpSchema]]:
    histories = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.deprecated:
            histories[schema.domain, schema.name].append(schema)
    return histories


def schema_of(domain: str, kind: str, opset: int) -> OpSchema | None:
    """That of the opset. Runtimes also take nodes that it lacks or deprecates: then the nearest."""
    history = _histories().get((domain, kind), [])
    if older := [each for each in history if each.since_version <= opset]:
        return max(older, key=lambda each: each.since_version)
    return min(history, key=lambda each: each.since_version, default=None)


def fitting_type(node: Node, place: int) -> int:
    """That of the operand, unless its schema or its other operands ask for another."""
    value, schema = (
        node.inputs[place] or Value(),
        schema_of(node.proto.domain, node.kind, node.opset),
    )
    if not schema or not schema.inputs:
        return value.element_type
    formal = [schema.inputs[min(n, len(schema.inputs) - 1)] for n in range(len(node.inputs))]
    for other, parameter in zip(node.inputs, formal, strict=True):
        is_tied = parameter.type_str == formal[place].type_str and parameter.is_homogeneous
        if other and is_tied and other.element_type and other.rests_on != value.rests_on:
            return other.element_type
    choices = (value.element_type, *_LIKELY_TYPES)
    allowed = (each for each in choices if f"tensor({type_name(each)})" in formal[place].types)
    return next(allowed, value.element_type)


def written_attributes(proto: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in proto.attribute if each.type}


def default_attributes(schema: OpSchema) -> dict[str, Any]:
    defaults = (each.default_value for each in schema.attributes.values())
    return {each.name: helper.get_attribute_value(each) for each in defaults if each.type}


def checked_attributes(proto: onnx.NodeProto, schema: OpSchema) -> dict[str, Any]:
    """With the defaults. The library may crash on a node that fails these checks."""
    # Out of their model, subgraphs lack outer values and tensors lack their external files.
    if not subgraphs(proto) and not any(each.HasField("t") for each in proto.attribute):
        context = onnx.checker.C.CheckerContext()
        context.ir_version = onnx.IR_VERSION
        context.opset_imports = {schema.domain: schema.since_version}
        onnx.checker.check_node(proto, context)
    return default_attributes(schema) | written_attributes(proto)


def _alone(
    proto: onnx.NodeProto, operands: Mapping[str, Value], opsets: Mapping[str, int]
) -> onnx.ModelProto:
    """A model of that one node."""
    unknown = [
        helper.make_tensor_value_info(name, value.element_type, value.shape)
        for name, value in operands.items()
        if value.data is None
    ]
    known = [numpy_helper.from_array(v.data, n) for n, v in operands.items() if v.data is not None]
    graph = helper.make_graph([proto], "alone", unknown, [], known)
    opset = opsets.get(proto.domain, 1)
    # Unlike runtimes, the library's older pools count a window that starts in the padding.
    if any(each.name == "ceil_mode" and each.i for each in proto.attribute):
        opset = max(opset, 22)
    schema = schema_of(proto.domain, proto.op_type, opset)
    imports = {"": opsets[""], proto.domain: schema.since_version if schema else opset}
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid(*o) for o in imports.items()]
    )


def inferred(
    proto: onnx.NodeProto, operands: Mapping[str, Value], opsets: Mapping[str, int]
) -> list[Result]:
    """One for each output."""
    given = {each.name: each for each in proto.attribute}
    sizes = (given[name].ints for name in ("strides", "dilations", "kernel_shape") if name in given)
    if any(size < 1 for each in sizes for size in each):
        raise ValueError("a stride, dilation or kernel size is below 1")
    # Older versions of the library crash on this.
    if proto.op_type in _CONVOLUTIONS:
        data, weights = proto.input[0], proto.input[3 if proto.op_type == "QLinearConv" else 1]
        if len(operands[data].shape or ()) != len(operands[weights].shape or ()):
            raise ValueError("its input and its weights differ in rank")
    # The specification allows axes in int32, which the library cannot read.
    for name in proto.input[3:] if proto.op_type == "Pad" else ():
        if name and (axes := operands[name].data) is not None:
            operands = {**operands, name: Value(data=axes.astype(np.int64))}
    model = onnx.shape_inference.infer_shapes(_alone(proto, operands, opsets), strict_mode=True)
    results = dict.fromkeys(proto.output, Result())
    for info in model.graph.value_info:
        outline = None
        if (written := dimensions(info)) is not None:
            outline = tuple(each if isinstance(each, int) else None for each in written)
        results[info.name] = Result(info.type.tensor_type.elem_type, outline)
    if proto.op_type == "Reshape":
        shapes = (operands[proto.input[0]].shape, shape_in(results[proto.output[0]].outline))
        if len({prod(shape) for shape in shapes if shape is not None}) > 1:
            raise ValueError("it changes the number of elements")
    return [results[name] for name in proto.output]


def evaluated(
    proto: onnx.NodeProto, operands: Mapping[str, Value], opsets: Mapping[str, int]
) -> dict[str, Array]:
    """Its outputs by name, from the operands' data."""
    from onnx.reference import ReferenceEvaluator  # takes a second, and many models never need it

    names = list(filter(None, proto.output))
    with np.errstate(all="ignore"):
        results = ReferenceEvaluator(_alone(proto, operands, opsets)).run(names, {})
    return dict(zip(names, map(np.asarray, results), strict=True))
