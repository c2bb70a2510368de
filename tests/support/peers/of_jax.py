from functools import cache, partial, reduce

import jax
import jax.numpy as jnp
from jax import lax

from . import LATER_ACTIVATIONS

convert = jnp.asarray


def _sides(op):
    return list(zip(op.padding.lower, op.padding.upper, strict=True))


def _axis(op, letter):
    return op.input_tensors["input"].axes.index(letter)


def _per_feature(op, values):
    return values.reshape(-1, *(1,) * (len(op.input) - 2))


def convolution(op, input, weights, bias=None):
    sums = lax.conv_general_dilated(
        input, weights, op.stride, _sides(op), None, op.dilation, feature_group_count=op.parts
    )
    if bias is None:
        return sums
    return sums + (bias if op.bias == "output" else _per_feature(op, bias))


def _product(input, weights):
    return input.reshape(len(input), -1) @ weights.reshape(len(weights), -1).T


def fully_connected(op, input, weights, bias=0):
    return _product(input, weights) + bias


def fully_connected_grad_input(op, output_grad, weights):
    _, backward = jax.vjp(lambda x: _product(x, weights), jnp.zeros(op.input, weights.dtype))
    return backward(output_grad)[0]


def fully_connected_grad_weights(op, input, output_grad):
    _, backward = jax.vjp(partial(_product, input), jnp.zeros(op.output_shape, input.dtype))
    return {"output": backward(output_grad)[0], "bias_grad": output_grad.sum(0)}


def gemm(op, input, input_1, bias=0):
    a, b = (m.mT if op.is_transposed(n) else m for n, m in zip("ab", (input, input_1), strict=True))
    return op.alpha * (a @ b) + op.beta * bias


def softmax(op, input):
    return jax.nn.softmax(input, tuple(_axis(op, letter) for letter in op.class_axes))


def mvn(op, input, scale=None, shift=None):
    result = jax.nn.standardize(input, op.reduced_axes, epsilon=op.epsilon)
    if scale is None:
        return result
    return result * scale.reshape(op.scale_shape) + shift.reshape(op.scale_shape)


def batch_norm(op, input, **vectors):
    given = {name: _per_feature(op, each) for name, each in vectors.items()}
    statistics = given.get("mean"), given.get("variance")
    result = jax.nn.standardize(input, op.reduced_axes, *statistics, op.epsilon)
    return result * given["scale"] + given["shift"] if op.scale_shift else result


def pooling(op, input):
    start, combine = (-jnp.inf, lax.max) if op.mode == "max" else (0.0, lax.add)
    window, stride, dilation = ((1, 1, *each) for each in (op.window, op.stride, op.dilation))
    sides = [(0, 0), (0, 0), *_sides(op)]
    result = lax.reduce_window(input, start, combine, window, stride, sides, None, dilation)
    return result if op.mode == "max" else result / op.terms


def eltwise(op, **inputs):
    names = {"sum": "add", "sub": "subtract", "prod": "multiply", "div": "divide"}
    names |= {"max": "maximum", "min": "minimum"}
    arrays = (inputs[name] for name in op.input_tensors)
    return reduce(getattr(jnp, names.get(op.mode, op.mode)), arrays)


def concatenation(op, **inputs):
    return jnp.concatenate([inputs[name] for name in op.input_tensors], _axis(op, op.axis))


def permute(op, input):
    return input.transpose([_axis(op, letter) for letter in op.order])


def reorder(op, input):
    return input.astype(op.out_dtype.numpy)


_ACTIVATIONS = {
    "none": lambda v: v,
    "relu": jax.nn.relu,
    "gelu": jax.nn.gelu,
    "relu_negative_slope": jax.nn.leaky_relu,
    "elu": jax.nn.elu,
    "clamp": jnp.clip,
    "linear": lambda v, m, n: m * v + n,
    "logistic": jax.nn.sigmoid,
    "hyperbolic_tan": jnp.tanh,
    "erf": lax.erf,
    "softrelu": jax.nn.softplus,
    "not": lambda v: (v == 0).astype(v.dtype),
    "silu": jax.nn.silu,
    "quick_gelu": lambda v, m: v * jax.nn.sigmoid(m * v),
    "gelu_tanh": jax.nn.gelu,
    "mish": jax.nn.mish,
    "hard_sigmoid": lambda v, m, n: jnp.clip(m * v + n, 0, 1),
    "hard_swish": jax.nn.hard_swish,
}


def activation(op, input):
    name = op.activation.name
    return (_ACTIVATIONS.get(name) or getattr(jnp, name))(input, *op.activation.parameters)


@cache
def _compiled(op):
    return jax.jit(partial(globals()[op.name], op))


def compute(op, **inputs):
    return _compiled(op.from_text(op.to_text()))(**inputs)


def takes(op):
    match op.name:
        case "pooling":
            return not op.ceil and (op.mode != "average" or not op.padding)
        case "batch_norm":
            return len(op.output_tensors) == 1
        case "activation":
            return not op.activation.is_gradient
    return True


_OPS = [
    *("convolution", "fully_connected", "gemm", "softmax", "batch_norm", "mvn", "pooling"),
    *("eltwise", "activation", "concatenation", "permute", "reorder:mean=none:out_dtype=f32,f16"),
    *("fully_connected_grad_input", "fully_connected_grad_weights", LATER_ACTIVATIONS),
]
CASES = [f"{op}:dtype={dtype}" for op in _OPS for dtype in ("f32", "f16")]
