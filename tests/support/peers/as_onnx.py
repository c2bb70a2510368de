"""A case as a model of one node, which ONNX Runtime and OpenVINO both read."""

import numpy as np
from onnx import helper, numpy_helper

from . import LATER_ACTIVATIONS

_ELTWISE = {"sum": "Sum", "sub": "Sub", "prod": "Mul", "div": "Div", "pow": "Pow"}
_ACTIVATIONS = {
    "none": "Identity",
    "relu_negative_slope": "LeakyRelu",
    "clamp": "Clip",
    "logistic": "Sigmoid",
    "hyperbolic_tan": "Tanh",
    "softrelu": "Softplus",
    "negative": "Neg",
    "gelu_tanh": "Gelu",
    "hard_sigmoid": "HardSigmoid",
    "hard_swish": "HardSwish",
}
_WITHOUT_A_NODE = ("linear", "square", "not", "log2", "silu", "quick_gelu")


def _geometry(op):
    pads = op.padding.lower + op.padding.upper
    return {"kernel_shape": op.window, "strides": op.stride, "dilations": op.dilation, "pads": pads}


def _element_type(dtype):
    return helper.np_dtype_to_tensor_dtype(dtype.numpy)


def _node(op):
    """Its type and attributes."""
    axes, parameters = op.input_tensors["input"].axes, op.activation.parameters
    match op.name:
        case "convolution":
            kind = "Conv" if op.dtype.is_float else "QLinearConv"
            return kind, _geometry(op) | {"group": op.parts}
        case "fully_connected":
            return "Gemm", {"transB": 1}
        case "gemm" if len(op.input) == 2:
            flips = {f"trans{name.upper()}": int(op.is_transposed(name)) for name in "ab"}
            return "Gemm", flips | {"alpha": op.alpha, "beta": op.beta}
        case "gemm":
            return "MatMul", {}
        case "softmax":
            return "Softmax", {"axis": axes.index(op.axis)}
        case "batch_norm":
            return "BatchNormalization", {"epsilon": op.epsilon}
        case "mvn" if op.scale_shift == "feature":
            return "InstanceNormalization", {"epsilon": op.epsilon}
        case "mvn":
            return "LayerNormalization", {"epsilon": op.epsilon, "axis": op.reduced_axes[0]}
        case "lrn":
            return "LRN", {"size": op.size, "alpha": op.alpha, "beta": op.beta, "bias": op.k}
        case "pooling" if op.is_global:
            return f"Global{'Max' if op.mode == 'max' else 'Average'}Pool", {}
        case "pooling" if op.mode == "max":
            return "MaxPool", _geometry(op) | {"ceil_mode": int(op.ceil)}
        case "pooling":
            counted = {"count_include_pad": int(op.mode == "average_padded")}
            return "AveragePool", _geometry(op) | counted | {"ceil_mode": int(op.ceil)}
        case "eltwise":
            return _ELTWISE.get(op.mode, op.mode.capitalize()), {}
        case "concatenation":
            return "Concat", {"axis": axes.index(op.axis)}
        case "permute":
            return "Transpose", {"perm": list(map(axes.index, op.order))}
        case "reorder":
            return "Cast", {"to": _element_type(op.out_dtype)}
    kind = _ACTIVATIONS.get(op.activation.name, op.activation.name.capitalize())
    if op.activation.name == "gelu_tanh":
        return kind, {"approximate": "tanh"}
    return kind, {} if kind == "Clip" else dict(zip(("alpha", "beta"), parameters, strict=False))


def operands(op, inputs):
    """The node's, in its order."""
    arrays, dtype = [inputs[name] for name in op.input_tensors], op.dtype.numpy
    if op.name == "convolution" and not op.dtype.is_float:
        zero, weights_zero = np.zeros((), dtype), np.zeros((), np.int8)
        scales = inputs["input_scale"][0], inputs["weights_scale"], 1 / inputs["output_scale"][0]
        first, second, third = map(np.asarray, scales)
        quantised = [inputs["input"], first, zero, inputs["weights"], second, weights_zero]
        return [*quantised, third, zero, *arrays[2 : 2 + (op.bias != "none")]]
    if op.name == "batch_norm":
        return [inputs[name] for name in ("input", "scale", "shift", "mean", "variance")]
    if op.name == "mvn" and op.scale_shift == "yes":
        return [arrays[0], *(each.reshape(op.input[op.reduced_axes[0] :]) for each in arrays[1:])]
    if op.activation.name == "clamp":
        return [*arrays, *(np.array(limit, dtype) for limit in op.activation.parameters)]
    return arrays


def model_of(op, arrays):
    """All but the data are constants, as they are in a real model. Gives those inputs too."""
    kind, attributes = _node(op)
    names = [f"operand_{number}" for number in range(len(arrays))]
    count = len(arrays) if op.name in ("eltwise", "concatenation", "gemm") else 1
    fed = dict(zip(names[:count], arrays, strict=False))
    constants = map(numpy_helper.from_array, arrays[count:], names[count:])
    graph = helper.make_graph(
        [helper.make_node(kind, names, ["output"], **attributes)],
        op.name,
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for n, a in fed.items()
        ],
        [helper.make_tensor_value_info("output", _element_type(op.out_dtype), op.output_shape)],
        list(constants),
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10)
    return model.SerializeToString(), fed


def has_node(op):
    match op.name:
        case "convolution":
            is_quantised = op.quant != "none" and (op.bias_dtype == "i32" or op.bias == "none")
            return op.bias != "output" and not op.calibration and op.dtype.is_float != is_quantised
        case "fully_connected":
            return len(op.input) == 2
        case "gemm":
            is_plain = op.transpose == "none" and op.alpha == 1 and len(op.input_shapes) == 2
            return len(op.input) == 2 or is_plain
        case "softmax":
            return op.axis not in ("fyx", "all")
        case "batch_norm":
            return op.stats == "given" and op.scale_shift
        case "mvn":
            is_last = op.reduced_axes[-1] == len(op.input) - 1
            return {"yes": is_last, "feature": op.axis == "yx"}.get(op.scale_shift)
        case "lrn":
            return len(op.input) == 4 and op.size % 2
        case "pooling":
            sides = zip(op.padding.lower, op.padding.upper, op.window, strict=True)
            return all(max(lower, upper) < taps for lower, upper, taps in sides)
        case "activation":
            return not op.activation.is_gradient and op.activation.name not in _WITHOUT_A_NODE
    return True


OPS = [
    *("convolution", "fully_connected", "gemm", "softmax", "batch_norm", "mvn", "lrn", "pooling"),
    *("eltwise", "activation", "concatenation", "permute", "reorder:mean=none:out_dtype=f32,f16"),
    LATER_ACTIVATIONS,
]
