"""Works out the small values of a graph, from which exporters build shapes, axes and limits."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from onnx.external_data_helper import load_external_data_for_tensor, uses_external_data

from ....reference.tensors.tensor import Array
from .onnx_library import evaluated
from .onnx_values import Node, Value

_MOST_INDICES, _MOST_OTHERS = 2**16, 2**12
# A value with more elements is no shape, nor a part of one.
_MOST_EXTENTS = 16
_INDEX_TYPES = (TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL)
# Their time is not bounded by the sizes of their operands and results.
_SLOW = ("Conv", "Pool", "Einsum", "LSTM", "GRU", "RNN", "Attention", "DFT", "STFT", "RoiAlign")
# The size of their result depends on the data, but is bounded by that of their operands.
_SELECTING = ("NonZero", "Unique", "Compress")
_BUILT_FROM_SIZES = ("Range", "ConstantOfShape")


def _is_small(value: Value) -> bool:
    most = _MOST_INDICES if value.element_type in _INDEX_TYPES else _MOST_OTHERS
    return value.shape is not None and prod(value.shape) <= most


def _numpy_type(value: Value) -> np.dtype[np.generic]:
    return np.dtype(helper.tensor_dtype_to_np_dtype(value.element_type))


def stored(tensor: TensorProto, folder: Path) -> Value:
    value = Value(tensor.data_type, tuple(tensor.dims), is_constant=True, name=tensor.name)
    if _is_small(value):
        # Only the shape of a weight matters, so its file may be missing.
        with suppress(Exception):
            if uses_external_data(tensor):
                load_external_data_for_tensor(tensor, str(folder))
            value.data = numpy_helper.to_array(tensor, str(folder))
    return value


def fold(node: Node, opsets: Mapping[str, int]) -> None:
    """Give the outputs of a constant node their data, if they are small."""
    outputs, data = list(filter(None, node.outputs)), dict[str, Array]()
    if node.kind in ("Shape", "Size"):
        extents = np.array(node.operand_shape(0), np.int64)
        part = extents[node.attributes.get("start") : node.attributes.get("end")]
        found = part if node.kind == "Shape" else np.asarray(extents.prod())
        data = {value.name: found for value in outputs}
    elif node.kind in _SELECTING or all(v.data is None and _is_small(v) for v in outputs):
        data = _results(node, node.operands, opsets)
    for value in outputs:
        # The library's evaluator does not always keep to its own inference.
        if (known := data.get(value.name)) is not None and value.shape in (None, known.shape):
            with suppress(KeyError, TypeError, ValueError):  # it is of no numeric type
                value.data = known.astype(_numpy_type(value))
                value.shape = known.shape


def _results(
    node: Node, operands: Mapping[str, Value], opsets: Mapping[str, int]
) -> dict[str, Array]:
    is_known = all(value.data is not None for value in operands.values())
    if is_known and not any(word in node.kind for word in _SLOW):
        # The evaluator lacks some nodes and older forms. That is no fault of the model.
        with suppress(Exception):
            return evaluated(node.proto, operands, opsets)
    return {}


def _may_be_sizes(value: Value) -> bool:
    is_short = value.shape is not None and prod(value.shape) <= _MOST_EXTENTS
    return is_short and value.element_type in (TensorProto.INT64, TensorProto.INT32)


def run_time_sizes(node: Node) -> list[Value]:
    """The operands that may set the shape of its result, and whose data are not known."""
    operands = node.inputs if node.kind in _BUILT_FROM_SIZES else node.inputs[1:]
    return [value for value in operands if value and value.data is None and _may_be_sizes(value)]


def sources_of(sizes: list[Value]) -> tuple[list[Value], list[Node]]:
    """The numbers from which these are worked out at run time, and the steps of that, in order."""
    sources: dict[Value, None] = {}
    steps: dict[Node, None] = {}

    def follow(value: Value, depth: int) -> None:
        node = value.producer
        unknown = [each for each in node.inputs if each and each.data is None] if node else []
        if not node or node.proto.domain or not unknown or not all(map(_may_be_sizes, unknown)):
            sources[value] = None
        elif node not in steps and depth < 64:
            for each in unknown:
                follow(each, depth + 1)
            steps[node] = None

    for value in sizes:
        follow(value, 0)
    return list(sources), list(steps)


def supposing(
    node: Node, numbers: Mapping[Value, int], steps: list[Node], opsets: Mapping[str, int]
) -> dict[str, Value]:
    """The node's operands if those sources held these numbers. The graph's own stay as they are."""
    data = {v.name: np.full(v.shape or (), n, _numpy_type(v)) for v, n in numbers.items()}

    def operands(each: Node) -> dict[str, Value]:
        return {v.name: replace(v, data=data.get(v.name, v.data)) for v in each.inputs if v}

    for step in steps:
        if all(_is_small(value) for value in step.outputs if value):
            data |= _results(step, operands(step), opsets)
    return operands(node)
