"""The case of each kind of ONNX node. Each raises InputError, with the reason, if it has none."""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf

from onnx import TensorProto

from ....reference.errors import InputError
from ....reference.op import Op
from ....reference.ops.shared.several_inputs import shapes_text
from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import AXES, Shape
from .network import case_of
from .onnx_values import Node, Value
from .shapes import MOST_AXES, around, fitted, rank_aligned, softmax_case, transposed

DTYPES: dict[int, DType] = {
    TensorProto.FLOAT: DType.F32,
    TensorProto.FLOAT16: DType.F16,
    TensorProto.INT8: DType.I8,
    TensorProto.UINT8: DType.U8,
}


def operand(node: Node, place: int) -> Value | None:
    return node.inputs[place] if place < len(node.inputs) else None


def shape_of(value: Value | None) -> Shape:
    if not value or value.shape is None:
        raise InputError(f"its shapes are not known, after {value.lost_at if value else 'it'}")
    return value.shape


def dtype_of(value: Value | None) -> DType:
    shape_of(value)
    if value and value.element_type in DTYPES:
        return DTYPES[value.element_type]
    names = {number: name.lower() for name, number in TensorProto.DataType.items()}
    raise InputError(f"it works on {names.get(value.element_type if value else 0, 'undefined')}")


def _numbers(node: Node, name: str, place: int) -> list[float] | None:
    """What is an attribute in old opsets, and an input in later ones."""
    if not (value := operand(node, place)):
        found = node.attributes.get(name)
        return found if found is None or isinstance(found, list) else [found]
    if value.data is None:
        raise InputError(f"its {name} is not a constant")
    return list(value.data.ravel().tolist())


def _axis(axis: float, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InputError(f"its input has no axis {axis}")
    return int(axis) % rank


def window_keys(node: Node, extents: Shape, window: Sequence[int]) -> dict[str, object]:
    given, ones = node.attributes, [1] * len(window)
    stride, dilation = given.get("strides") or ones, given.get("dilations") or ones
    padding, mode = given.get("pads") or [0], given.get("auto_pad", b"NOTSET")
    if not len(extents) == len(window) == len(stride) == len(dilation):
        raise InputError("its window does not fit its input")
    if mode in (b"SAME_UPPER", b"SAME_LOWER"):
        totals = [
            max(0, (n - 1) // s * s + (k - 1) * d + 1 - n)
            for n, k, s, d in zip(extents, window, stride, dilation, strict=True)
        ]
        less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
        padding = less + more if mode == b"SAME_UPPER" else more + less
    elif mode == b"VALID":
        padding = [0]
    return {"window": list(window), "stride": stride, "dilation": dilation, "padding": padding}


def _pooling(node: Node, mode: str) -> Op:
    source, given = node.inputs[0], node.attributes
    if any(value and value.consumers for value in node.outputs[1:]):
        raise InputError("it also gives indices")
    shape, keys = shape_of(source), dict[str, object]()
    if "kernel_shape" in given:
        keys = window_keys(node, shape[2:], given["kernel_shape"])
        keys["ceil"] = bool(given.get("ceil_mode"))
    mode += "_padded" * bool(given.get("count_include_pad"))
    return case_of("pooling", input=shape, mode=mode, dtype=dtype_of(source), **keys)


def _reduced_axes(shape: Shape, axes: Sequence[float] | None) -> range:
    positions = sorted({_axis(axis, len(shape)) for axis in axes or range(len(shape))}) or [0]
    if any(shape[axis] > 1 for axis in {*range(positions[0], positions[-1])} - {*positions}):
        raise InputError("its axes are not neighbours")
    return range(positions[0], positions[-1] + 1)


def _reduction(node: Node, mode: str) -> Op:
    source, axes = node.inputs[0], _numbers(node, "axes", 1)
    if not axes and node.attributes.get("noop_with_empty_axes"):
        raise InputError("it reduces nothing")
    reduced = _reduced_axes(shape := shape_of(source), axes)
    outer, count, inner = around(shape, reduced)
    keys: dict[str, object] = {"input": (outer, 1, count, inner), "window": (count, 1)}
    if 2 < len(shape) <= MOST_AXES and reduced == range(2, len(shape)):
        keys = {"input": shape}
    elif inner == 1:
        keys = {"input": (1, outer, count)}
    return case_of("pooling", mode=mode, dtype=dtype_of(source), **keys)


def _activation(node: Node, function: str, *parameters: object) -> Op:
    source, call = node.inputs[0], "@".join([function, *map(str, parameters)])
    shape, dtype = fitted(shape_of(source)), dtype_of(source)
    # Only a reorder applies a function to 8-bit values.
    return case_of(
        "activation" if dtype.is_float else "reorder", input=shape, dtype=dtype, activation=call
    )


def _clip(node: Node) -> Op:
    (least,), (most,) = _numbers(node, "min", 1) or [-inf], _numbers(node, "max", 2) or [inf]
    return _activation(node, "clamp", least, most)


def _gelu(node: Node) -> Op:
    if node.attributes["approximate"] != b"none":
        raise InputError("it is the tanh approximation")
    return _activation(node, "gelu")


def _eltwise(node: Node, mode: str, **keys: object) -> Op:
    first, shapes = node.inputs[0], [shape_of(value) for value in node.inputs]
    if len(shapes) == 1:
        return _activation(node, "none")
    if node.attributes.get("broadcast") and "axis" in node.attributes:  # before opset 7
        last = _axis(node.attributes["axis"], len(shapes[0])) + len(shapes[1])
        shapes[1] += (1,) * (len(shapes[0]) - last)
    text = shapes_text(rank_aligned(shapes))
    return case_of("eltwise", input=text, mode=mode, dtype=dtype_of(first), **keys)


def _power(node: Node) -> Op:
    exponent = node.inputs[1]
    if exponent and exponent.data is not None and exponent.data.ravel().tolist() == [2]:
        return _activation(node, "square")
    return _eltwise(node, "pow")


def _softmax(node: Node, **keys: object) -> Op:
    shape = shape_of(source := node.inputs[0])
    axis = _axis(node.attributes["axis"], len(shape))
    # Before opset 13, the input is flattened to a matrix at the axis.
    axes = range(axis, axis + 1 if node.opset >= 13 else len(shape))
    return softmax_case(shape, axes, dtype=dtype_of(source), **keys)


def _batch_norm(node: Node) -> Op:
    source, given = node.inputs[0], node.attributes
    if not given.get("spatial", 1):
        raise InputError("it has statistics for each position")
    return case_of(
        "batch_norm",
        input=fitted(shape_of(source)),
        stats="computed" if given.get("training_mode") or any(node.outputs[1:]) else "given",
        epsilon=given["epsilon"],
        scale_shift=True,
        dtype=dtype_of(source),
    )


def _mvn(source: Value | None, first_axis: int, **keys: object) -> Op:
    """Each set lies along that axis and all later ones."""
    shape, named = shape_of(source), {1: "fyx", 2: "yx"}
    if not 2 <= len(shape) <= MOST_AXES or first_axis not in (*named, len(shape) - 1):
        shape = around(shape, range(first_axis, len(shape)))[:2]
    elif first_axis < len(shape) - 1:
        keys["axis"] = named[first_axis]
    return case_of("mvn", input=shape, dtype=dtype_of(source), **keys)


def _layer_norm(node: Node) -> Op:
    source, given = node.inputs[0], node.attributes
    axis = _axis(given["axis"], len(shape_of(source)))
    return _mvn(source, axis, epsilon=given["epsilon"], scale_shift="yes")


def _instance_norm(node: Node) -> Op:
    source = node.inputs[0]
    axis = _axis(2, len(shape_of(source)))
    return _mvn(source, axis, epsilon=node.attributes["epsilon"], scale_shift="feature")


def _mean_variance(node: Node) -> Op:
    shape = shape_of(source := node.inputs[0])
    axes = sorted({_axis(axis, len(shape)) for axis in node.attributes["axes"]})
    if axes == [0, *range(2, len(shape))]:
        return case_of("batch_norm", input=shape, epsilon=0, dtype=dtype_of(source))
    if not axes or axes != list(range(axes[0], len(shape))):
        raise InputError("its axes are not the last ones")
    return _mvn(source, axes[0], epsilon=0)


def _lrn(node: Node) -> Op:
    source, given = node.inputs[0], node.attributes
    keys = {name: given[name] for name in ("size", "alpha", "beta")}
    return case_of("lrn", input=shape_of(source), k=given["bias"], dtype=dtype_of(source), **keys)


def _concatenation(node: Node) -> Op:
    shapes = [shape for value in node.inputs if all(shape := shape_of(value))]
    if len(shapes) < 2:
        return _conversion(node, node.outputs[0])
    axis = _axis(node.attributes.get("axis", 1), len(shapes[0]))
    if not 2 <= len(shapes[0]) <= MOST_AXES:
        shapes, axis = [around(shape, range(axis, axis + 1)) for shape in shapes], 1
    letter, dtype = AXES[len(shapes[0])][axis], dtype_of(node.inputs[0])
    return case_of("concatenation", input=shapes_text(shapes), axis=letter, dtype=dtype)


def _permute(node: Node) -> Op:
    shape = shape_of(source := node.inputs[0])
    order = node.attributes.get("perm") or range(len(shape))[::-1]
    if sorted(order) != list(range(len(shape))):
        raise InputError("its order does not fit its input")
    shape, letters = transposed(shape, order)
    return case_of("permute", input=shape, order=letters, dtype=dtype_of(source))


def _conversion(node: Node, source: Value | None = None) -> Op:
    source = source or node.inputs[0]
    shape, result = fitted(shape_of(source)), dtype_of(node.outputs[0])
    return case_of("reorder", input=shape, dtype=dtype_of(source), out_dtype=result)


def _mean(node: Node) -> Op:
    return _eltwise(node, "sum", activation=f"linear@{1 / len(node.inputs)}@0")


def _with_alpha(node: Node, function: str) -> Op:
    return _activation(node, function, node.attributes["alpha"])


_SAME_NAME = (
    *("Relu", "Sigmoid", "Tanh", "Softplus", "Erf", "Sqrt", "Abs", "Floor", "Ceil", "Exp", "Log"),
    *("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh"),
)
_MODES = {
    "Add": "sum",
    "Sum": "sum",
    "Sub": "sub",
    "Mul": "prod",
    "Div": "div",
    "Max": "max",
    "Min": "min",
}
CASES: dict[str, Callable[[Node], Op]] = {
    **{kind: partial(_activation, function=kind.lower()) for kind in _SAME_NAME},
    "Neg": partial(_activation, function="negative"),
    "LeakyRelu": partial(_with_alpha, function="leaky_relu"),
    "Elu": partial(_with_alpha, function="elu"),
    "Clip": _clip,
    "Gelu": _gelu,
    **{kind: partial(_eltwise, mode=mode) for kind, mode in _MODES.items()},
    "Pow": _power,
    "Mean": _mean,
    **dict.fromkeys(("MaxPool", "GlobalMaxPool"), partial(_pooling, mode="max")),
    **dict.fromkeys(("AveragePool", "GlobalAveragePool"), partial(_pooling, mode="average")),
    "ReduceMax": partial(_reduction, mode="max"),
    "ReduceMean": partial(_reduction, mode="average"),
    "Softmax": _softmax,
    "LogSoftmax": partial(_softmax, activation="log"),
    "BatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "InstanceNormalization": _instance_norm,
    "MeanVarianceNormalization": _mean_variance,
    "LRN": _lrn,
    "Concat": _concatenation,
    "Transpose": _permute,
    **dict.fromkeys(
        ("Cast", "CastLike", "QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"),
        _conversion,
    ),
}
