"""Sums of f16 products as a tensor core makes them, in NumPy."""

import numpy as np

_BLOCK = 16


def _exponents(values, least):
    return np.maximum(np.frexp(values)[1] - 1, least)


def _truncated(values, exponent):
    return np.ldexp(np.trunc(np.ldexp(values, -exponent)), exponent)


def tensor_core_product(weights, data, kept_bits=25):
    """Each block of products is aligned to the largest exponent among them and the running sum.

    A denormal counts with f16's least exponent. Hopper keeps 25 bits below that point.
    """
    total = np.zeros((*weights.shape[:-1], data.shape[-1]))
    for first in range(0, data.shape[-2], _BLOCK):
        left = weights[..., first : first + _BLOCK, None]
        right = data[..., None, first : first + _BLOCK, :]
        terms = np.concatenate([left * right, total[..., None, :]], -2)
        exponents = _exponents(left, -14) + _exponents(right, -14)
        exponents = np.concatenate([exponents, _exponents(total, -126)[..., None, :]], -2)
        top = np.where(terms == 0, -200, exponents).max(-2, keepdims=True)
        total = _truncated(terms, top - kept_bits).sum(-2)
        total = _truncated(total, _exponents(total, -126) - 23)
    return total


def tensor_core_outputs(op, inputs, kept_bits=25):
    """For a case without a bias or an activation."""
    output = np.empty(op.output_shape, op.out_dtype.numpy)
    for product in op.products(inputs[op.source], inputs[op.factor]):
        sums = tensor_core_product(product.weights, product.data, kept_bits)
        output[product.region] = product.arrange(sums)
    return {"output": output}
