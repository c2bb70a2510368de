"""Convolutions and matrix products. quantised.py uses them too, with its own `Product`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod

import numpy as np

from .....reference.errors import InputError
from .....reference.tensors.dtypes import DType
from ..onnx_values import ORT
from ..shapes import rank_aligned
from .blocks import combined, gathered
from .chains import Term, parameter, prepared, run
from .reading import NodeMapping, Reading
from .windows import shared_out, steps_of, window_keys


@dataclass(frozen=True)
class Product:
    data: Term
    weights: Term
    bias: Term | None = None
    # What quantisation adds to the case.
    keys: Mapping[str, object] = field(default_factory=dict)
    reads: Mapping[str, Term | None] = field(default_factory=dict)

    @property
    def is_layer(self) -> bool:
        return self.weights.is_constant and self.weights.rank == 2

    def layer(self, op: str, data: Term, **keys: object) -> Term:
        keys = {"bias": "feature" if self.bias else "none", **self.keys, **keys}
        return run(
            op, data, reads={"weights": self.weights, "bias": self.bias, **self.reads}, **keys
        )

    def fully_connected(self, *, is_transposed: bool, **keys: object) -> Term:
        data, outputs = self.data, self.weights.shape[0 if is_transposed else 1]
        keys |= {"outputs": outputs, "weights_layout": "oi" if is_transposed else "io"}
        rows = data.reshaped((prod(data.shape[:-1]), data.shape[-1]))
        return self.layer("fully_connected", rows, **keys).reshaped((*data.shape[:-1], outputs))

    def gemm(self, *operands: Term, **keys: object) -> Term:
        aligned = map(Term.reshaped, operands, rank_aligned([e.shape for e in operands], kept=2))
        return run("gemm", *aligned, reads=self.reads, **self.keys, **keys)


def convolution(node: Reading, given: Product) -> Term:
    shape, weights = given.data.shape, given.weights.shape
    if weights[1] * node["group"] != shape[1]:
        raise InputError("its weights do not fit its input")
    keys = {"filters": weights[0], "groups": node["group"]}
    window = window_keys(node, shape[2:], weights[2:])
    return given.layer("convolution", given.data, **keys, **window)


def _deconvolution(node: Reading) -> Term:
    given, groups = _in_floats(node), node["group"]
    extents, window = given.data.shape[2:], given.weights.shape[2:]
    stride, dilation = steps_of(node, extents, window)
    added = node.get("output_padding") or [0] * len(window)
    padding, mode = node.get("pads") or [0], node["auto_pad"]
    wanted = (node.get("output_shape") or [])[-len(window) :]
    if mode.startswith("SAME") and not wanted:
        wanted = [n * s for n, s in zip(extents, stride, strict=True)]
    if wanted:
        totals = [
            (n - 1) * s + (k - 1) * d + 1 + extra - size
            for n, k, s, d, extra, size in zip(
                extents, window, stride, dilation, added, wanted, strict=True
            )
        ]
        # An output that is larger than the windows reach grows at its end.
        padding = shared_out([max(0, each) for each in totals], more_after=mode == "SAME_UPPER")
        added = [extra + max(0, -total) for extra, total in zip(added, totals, strict=True)]
    elif mode == "VALID":
        padding = [0]
    keys = {"window": window, "stride": stride, "dilation": dilation, "padding": padding}
    keys |= {"filters": given.weights.shape[1] * groups, "groups": groups, "output_padding": added}
    return given.layer("deconvolution", given.data, **keys)


def matmul(node: Reading, given: Product) -> Term:
    a, b = given.data, given.weights
    if given.is_layer:
        return given.fully_connected(is_transposed=False)
    # A vector counts as a matrix, whose added axis the result loses again.
    columns = b.shape[-1:] if b.rank > 1 else ()
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *columns)
    operands = filter(None, (a, b if columns else b.reshaped((*b.shape, 1)), given.bias))
    return given.gemm(*operands).reshaped(shape)


def gemm(node: Reading, given: Product) -> Term:
    a, b, c = given.data, given.weights, given.bias
    node.ignore("broadcast")
    alpha, beta = node["alpha"], node.get("beta", 1)
    flips_a, flips_b = bool(node.get("transA")) and a.rank > 1, bool(node.get("transB"))
    if not (c and beta):
        node.ignore(2)
        c, beta = None, 1
    rows = (*a.shape[:-2], a.shape[-1]) if flips_a else a.shape[:-1]
    shape = (*rows, b.shape[0 if flips_b else 1])
    if given.is_layer and (alpha, beta, flips_a) == (1, 1, False):
        layer = replace(given, bias=c)
        if not c or c.size == prod(c.shape[-1:]) == shape[-1]:
            return layer.fully_connected(is_transposed=flips_b)
        if c.size == prod(shape):
            return layer.fully_connected(is_transposed=flips_b, bias="output")
    keys = {"transpose": _transposes(flips_a, flips_b), "alpha": alpha, "beta": beta}
    return given.gemm(*filter(None, (a, b, c)), **keys).reshaped(shape)


def _transposes(a: bool, b: bool) -> str:
    return ("none", "a", "b", "ab")[a + 2 * b]


def _fused_matmul(node: Reading) -> Term:
    a, b = node.operands()
    if min(a.rank, b.rank) < 2:
        raise InputError("it multiplies a vector")
    node.refuse("transBatchA", "transBatchB")
    transpose = _transposes(bool(node.get("transA")), bool(node.get("transB")))
    result = Product(a, b).gemm(a, b, transpose=transpose, alpha=node["alpha"])
    return result.reshaped((*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *result.shape[-2:]))


def _grouped_matmul(node: Reading) -> Term:
    data, weights, ids = (node.operand(place) for place in range(3))
    if not node["transB"]:
        experts, terms, outputs = weights.shape
        flip = partial(np.swapaxes, axis1=1, axis2=2)
        weights = prepared(flip, (experts, outputs, terms), weights.dtype, weights)
    keys = {"experts": weights.shape[0], "outputs": weights.shape[1], "used": ids.shape[1]}
    reads = {"weights": weights, "ids": parameter(ids, dtype=DType.I32)}
    result, bias = run("experts", data, reads=reads, **keys), node.optional(3)
    return combined("sum", result, gathered(bias, ids, 0)) if bias else result


def _in_floats(node: Reading) -> Product:
    if not (data := node.operand()).dtype.is_float:
        raise InputError(f"it works on {data.dtype}")
    return Product(data, node.operand(1), node.optional(2))


MAPPINGS: dict[str, NodeMapping] = {
    "Conv": lambda node: convolution(node, _in_floats(node)),
    "ConvTranspose": _deconvolution,
    "MatMul": lambda node: matmul(node, _in_floats(node)),
    "Gemm": lambda node: gemm(node, _in_floats(node)),
    "GroupedMatMul": _grouped_matmul,
    f"{ORT}FusedMatMul": _fused_matmul,
}
