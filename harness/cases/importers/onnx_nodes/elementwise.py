"""Nodes that take each element alone: functions, arithmetic, comparisons and casts."""

from functools import partial
from math import inf

from .....reference.errors import InputError
from .....reference.tensors.dtypes import DType
from ..onnx_values import ORT
from ..shapes import fitted
from .blocks import applied, combined, converted
from .chains import Term, filled, run
from .reading import NodeMapping, Reading, axis_of, dtype_of


def _function(node: Reading, name: str, attributes: tuple[str, ...] = ()) -> Term:
    return applied(node.operand(), name, *(node[each] for each in attributes))


def _clip(node: Reading) -> Term:
    data = node.operand()
    # A clamp's limits are f32, which does not hold every wide integer.
    if node.is_known(1) and node.is_known(2) and data.dtype.fits_f32:
        (least,), (most,) = node.numbers(1, "min") or [-inf], node.numbers(2, "max") or [inf]
        return applied(data, "clamp", min(least, most), most)
    for mode, limit in (("max", node.optional(1)), ("min", node.optional(2))):
        data = combined(mode, data, limit) if limit else data
    return data


def _gelu_form(node: Reading) -> str:
    return {"none": "gelu", "tanh": "gelu_tanh"}[node["approximate"]]


def _biased(node: Reading, function: str) -> Term:
    data, bias = node.operand(), node.optional(1)
    return combined("sum", data, bias, activation=function) if bias else applied(data, function)


def _gated(node: Reading, function: str) -> Term:
    operands = (each.reshaped(fitted(each.shape)) for each in node.operands())
    return run("glu", *operands, gate=function).reshaped(node.operand().shape)


def _swish(node: Reading) -> str:
    return "silu" if node["alpha"] == 1 else f"quick_gelu@{node['alpha']}"


def _selu(node: Reading) -> Term:
    data = node.operand()
    return applied(applied(data, "elu", node["alpha"]), "linear", node["gamma"], 0)


def _prelu(node: Reading) -> Term:
    data, slope = node.operand(), node.operand(1)
    if node.opset < 7 and slope.rank == 1:  # then it had one for each feature
        slope = slope.reshaped(slope.shape + (1,) * (data.rank - 2))
    is_negative = combined("less", data, filled(0, data.dtype))
    return combined("select", is_negative, combined("prod", data, slope), data)


def _broadcast_operands(node: Reading) -> list[Term]:
    operands = node.operands()
    if node.get("broadcast") and (axis := node.get("axis")) is not None:  # before opset 7
        first, second = operands
        later = first.rank - axis_of(axis, first.rank) - second.rank
        return [first, second.reshaped(second.shape + (1,) * later)]
    return operands


def _eltwise(node: Reading, mode: str) -> Term:
    return combined(mode, *_broadcast_operands(node))


def _mean(node: Reading) -> Term:
    operands = node.operands()
    if len(operands) == 1:
        return operands[0]
    return combined("sum", *operands, activation=f"linear@{1 / len(operands)}@0")


def _power(node: Reading) -> Term:
    base, exponent = _broadcast_operands(node)
    is_one_number = exponent.size == 1 and node.is_known(1)
    if base.dtype.is_float and is_one_number and node.numbers(1) == [2]:
        return applied(base, "square")
    if exponent.dtype is base.dtype:
        return combined("pow", base, exponent)
    if not base.dtype.is_float:
        raise InputError(f"it raises {base.dtype} to a power in {exponent.dtype}")
    wide = (converted(each, DType.F32) for each in (base, exponent))
    return combined("pow", *wide, out_dtype=base.dtype)


def _cast(node: Reading) -> Term:
    # These concern only 8-bit floats.
    node.ignore("saturate", "round_mode")
    if like := node.value(1):
        node.ignore(1)
    return converted(node.operand(), dtype_of(like.element_type if like else node["to"]))


_SAME_NAME = (
    *("Relu", "Sigmoid", "Tanh", "Softplus", "Erf", "Sqrt", "Abs", "Floor", "Ceil", "Exp", "Log"),
    *("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh"),
    *("Mish", "Reciprocal", "Round", "Sign"),
)
_MODES = {
    "Add": "sum",
    "Sum": "sum",
    "Sub": "sub",
    "Mul": "prod",
    "Div": "div",
    "Max": "max",
    "Min": "min",
    "Equal": "equal",
    "Less": "less",
    "LessOrEqual": "less_equal",
    "Greater": "greater",
    "GreaterOrEqual": "greater_equal",
    "And": "and",
    "Or": "or",
    "Xor": "xor",
    "BitwiseAnd": "and",
    "BitwiseOr": "or",
    "BitwiseXor": "xor",
    "Where": "select",
}
MAPPINGS: dict[str, NodeMapping] = {
    **{kind: partial(_function, name=kind.lower()) for kind in _SAME_NAME},
    "Neg": partial(_function, name="negative"),
    "LeakyRelu": partial(_function, name="leaky_relu", attributes=("alpha",)),
    "Elu": partial(_function, name="elu", attributes=("alpha",)),
    "HardSigmoid": partial(_function, name="hard_sigmoid", attributes=("alpha", "beta")),
    "HardSwish": partial(_function, name="hard_swish"),
    "Selu": _selu,
    "PRelu": _prelu,
    "Clip": _clip,
    "Gelu": lambda node: applied(node.operand(), _gelu_form(node)),
    f"{ORT}Gelu": partial(_function, name="gelu"),
    f"{ORT}BiasGelu": partial(_biased, function="gelu"),
    f"{ORT}FastGelu": partial(_biased, function="gelu_tanh"),
    **dict.fromkeys(("Swish", f"{ORT}QuickGelu"), lambda n: applied(n.operand(), _swish(n))),
    "SwiGLU": lambda node: _gated(node, _swish(node)),
    "GeGLU": lambda node: _gated(node, _gelu_form(node)),
    **{kind: partial(_eltwise, mode=mode) for kind, mode in _MODES.items()},
    "Not": lambda node: applied(node.operand(), "not"),
    "IsNaN": lambda node: combined("not_equal", node.operand(), node.operand()),
    "Pow": _power,
    "Mod": lambda node: _eltwise(node, "fmod" if node["fmod"] else "mod"),
    "Mean": _mean,
    **dict.fromkeys(("Cast", "CastLike"), _cast),
}
