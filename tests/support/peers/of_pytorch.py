from functools import partial, reduce

import torch
from torch.nn import functional

from . import LATER_ACTIVATIONS, is_basic

# When threads make MKL's first call together, one can get a kernel of low accuracy:
# https://github.com/pytorch/pytorch/issues/188792
torch.set_num_threads(1)


def convert(array):
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view("int16")).view(torch.bfloat16)
    return torch.from_numpy(array)


def convolution(op, input, weights, bias=None):
    padding = op.padding.lower
    if padding != op.padding.upper or min(padding) < 0:
        sides = reversed(list(zip(op.padding.lower, op.padding.upper, strict=True)))
        sides = [amount for side in sides for amount in side]
        padded = functional.pad(input, [max(amount, 0) for amount in sides])
        input, padding = functional.pad(padded, [min(amount, 0) for amount in sides]), 0
    convolve = getattr(functional, f"conv{len(op.window)}d")
    fused = bias if op.bias == "feature" else None
    sums = convolve(input, weights, fused, op.stride, padding, op.dilation, op.parts)
    return sums + bias if op.bias == "output" else sums


def fully_connected(op, input, weights, bias=None):
    return functional.linear(input.flatten(1), weights.flatten(1), bias)


def fully_connected_grad_input(op, output_grad, weights):
    forward = weights.new_zeros(op.input, requires_grad=True)
    functional.linear(forward.flatten(1), weights.flatten(1)).backward(output_grad)
    return forward.grad


def fully_connected_grad_weights(op, input, output_grad):
    weights = input.new_zeros(op.output_shape, requires_grad=True)
    bias = input.new_zeros(op.outputs, requires_grad=True)
    functional.linear(input.flatten(1), weights.flatten(1), bias).backward(output_grad)
    return {"output": weights.grad, "bias_grad": bias.grad}


def softmax(op, input):
    if op.axis in ("fyx", "all"):
        return input.flatten(1 if op.axis == "fyx" else 0).softmax(-1).reshape(op.input)
    return input.softmax(op.input_tensors["input"].axes.index(op.axis))


def batch_norm(op, input, mean=None, variance=None, scale=None, shift=None):
    computed = op.stats == "computed"
    return functional.batch_norm(input, mean, variance, scale, shift, computed, eps=op.epsilon)


def batch_norm_grad(op, input, output_grad, inv_var):
    """The input is normalised already, so the inverse deviation acts as the scale."""
    kind = torch.float32 if input.is_cuda else input.dtype
    mean, one = torch.zeros_like(inv_var, dtype=kind), torch.ones_like(inv_var, dtype=kind)
    backward, wanted = torch.ops.aten.native_batch_norm_backward, [True, False, False]
    result = backward(output_grad, input, inv_var, None, None, mean, one, True, 0.0, wanted)
    return result[0].clamp(-op.clip, op.clip)


def gemm(op, input, input_1, bias=None):
    a, b = (m.mT if op.is_transposed(n) else m for n, m in zip("ab", (input, input_1), strict=True))
    if bias is not None and len(op.input) == 2:
        return torch.addmm(bias, a, b, beta=op.beta, alpha=op.alpha)
    product = a @ b if op.alpha == 1 else op.alpha * (a @ b)
    return product if bias is None else product + op.beta * bias


def eltwise(op, **inputs):
    names = {"sum": "add", "prod": "mul", "max": "maximum", "min": "minimum"}
    return reduce(getattr(torch, names.get(op.mode, op.mode)), inputs.values())


def pooling(op, input):
    rank, geometry = len(op.window), (op.window, op.stride, op.padding.lower)
    if op.mode == "max":
        return getattr(functional, f"max_pool{rank}d")(input, *geometry, op.dilation, op.ceil)
    return getattr(functional, f"avg_pool{rank}d")(input, *geometry, op.ceil, op.mode != "average")


def mvn(op, input, scale=None, shift=None):
    shape = op.input[-len(op.reduced_axes) :]
    affine = (None if each is None else each.reshape(shape) for each in (scale, shift))
    return functional.layer_norm(input, shape, *affine, op.epsilon)


def lrn(op, input):
    return functional.local_response_norm(input, op.size, op.alpha, op.beta, op.k)


def concatenation(op, **inputs):
    return torch.cat(list(inputs.values()), op.input_tensors["input"].axes.index(op.axis))


def permute(op, input):
    return input.permute(*map(op.input_tensors["input"].axes.index, op.order)).contiguous()


def reorder(op, input):
    return input.to(getattr(torch, op.out_dtype.numpy.name))


_ACTIVATIONS = {
    "none": torch.clone,
    "gelu": functional.gelu,
    "relu_negative_slope": functional.leaky_relu,
    "elu": functional.elu,
    "linear": lambda v, m, n: m * v + n,
    "logistic": torch.sigmoid,
    "hyperbolic_tan": torch.tanh,
    "softrelu": functional.softplus,
    "not": lambda v: (v == 0).to(v.dtype),
    "silu": functional.silu,
    "quick_gelu": lambda v, m: v * torch.sigmoid(m * v),
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "mish": functional.mish,
    "hard_sigmoid": lambda v, m, n: (m * v + n).clamp(0, 1),
    "hard_swish": functional.hardswish,
    "sign": lambda v: v.where(v.isnan(), v.sign()),  # its own gives 0 for NaN
}


def applied(function, input):
    name = function.name
    return (_ACTIVATIONS.get(name) or getattr(torch, name))(input, *function.parameters)


def activation(op, input):
    return applied(op.activation, input)


def compute(op, **inputs):
    return globals()[op.name](op, **inputs)


def takes(op):
    if not is_basic(op):
        return False
    match op.name:
        case "pooling":
            sides = zip(op.padding.lower, op.padding.upper, op.window, op.input[2:], strict=True)
            is_dense = op.mode == "max" or max(op.dilation) == 1
            return is_dense and all(
                low == high <= n // 2 and n <= size for low, high, n, size in sides
            )
        case "mvn":
            return op.reduced_axes[-1] == len(op.input) - 1 and op.scale_shift != "feature"
        case "lrn":  # PyTorch's even windows lean the other way
            return op.size % 2 and len(op.input) > 2
        case "batch_norm":
            return len(op.output_tensors) == 1 and op.count > 1
        case "activation":
            return not op.activation.is_gradient
    return True


_OPS = [
    *("convolution", "fully_connected", "gemm", "softmax", "batch_norm", "mvn", "lrn", "pooling"),
    *("eltwise", "activation", "concatenation", "permute", "reorder:mean=none:out_dtype=f32,f16"),
    *("fully_connected_grad_input", "fully_connected_grad_weights", "batch_norm_grad"),
    LATER_ACTIVATIONS,
]
CASES = [f"{op}:dtype={dtype}" for op in _OPS for dtype in ("f32", "f16", "bf16")]
