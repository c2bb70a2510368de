"""Integers, comparisons, casts and reductions: PyTorch's and ONNX Runtime's results pass."""

from collections import Counter
from itertools import product

import numpy as np
import onnxruntime
import pytest
import torch
from built_in import cases_matching, random_case
from onnx import helper
from peers.of_onnx_runtime import session_of
from peers.of_pytorch import convert

from clverify.harness import api
from clverify.reference.tensors.dtypes import ALL_TYPES, DType

TORCH_TYPES = {dtype: convert(np.zeros(1, dtype.numpy)).dtype for dtype in ALL_TYPES}
IN_TORCH = {
    **{"sum": torch.add, "sub": torch.sub, "prod": torch.mul, "pow": torch.pow},
    **{"max": torch.maximum, "min": torch.minimum, "mod": torch.remainder, "fmod": torch.fmod},
    **{"equal": torch.eq, "not_equal": torch.ne, "less": torch.lt, "less_equal": torch.le},
    **{"greater": torch.gt, "greater_equal": torch.ge, "select": torch.where},
    **{"and": torch.bitwise_and, "or": torch.bitwise_or, "xor": torch.bitwise_xor},
    "div": lambda a, b: torch.div(a, b, rounding_mode="trunc"),
}
IN_ONNX = {
    **{"sum": "Add", "sub": "Sub", "prod": "Mul", "div": "Div", "mod": "Mod", "fmod": "Mod"},
    **{"max": "Max", "min": "Min", "equal": "Equal", "less": "Less", "greater": "Greater"},
    **{"less_equal": "LessOrEqual", "greater_equal": "GreaterOrEqual", "select": "Where"},
    **{"and": "And", "or": "Or", "xor": "Xor"},
}
REDUCTIONS_IN_ONNX = {"argmax": "ArgMax", "argmin": "ArgMin", "sum_squares": "ReduceSumSquare"}


def assert_all_pass(cases, compute, least, skipped=lambda op, pattern: False):
    """A case that the peer does not implement gives None."""
    passed = Counter()
    for op in cases:
        for pattern, inputs in api.inputs(op.id):
            if skipped(op, pattern):
                continue
            if (output := compute(op, *inputs.values())) is None:
                break
            result = api.judge(op.id, inputs, {"output": output})
            assert result.status != "fail", f"{op.id}, {pattern}: {result.message}"
            passed[op.id] += result.status == "pass"
    print(f"\n{len(+passed)} cases passed, on {passed.total()} informative patterns")
    assert len(+passed) >= least


def eltwise_cases():
    for shapes in ("5x33+5x33", "5x1+5x33+1x33"):
        for overflow in ("saturate", "wrap"):
            cases = cases_matching(
                f"eltwise:input={shapes}:mode=each:dtype=each:overflow={overflow}"
            )
            is_plain = lambda op: (op.mode == "select") == (len(op.input_shapes) == 3)  # noqa: E731
            yield from (op for op in cases if op.exact_by and is_plain(op))


def cast_cases():
    """Both peers drop an integer's high bits."""
    for source, target in product(ALL_TYPES, repeat=2):
        wraps = not any(each.is_float or each is DType.BOOL for each in (source, target))
        keys = f"dtype={source}:out_dtype={target}:overflow={'wrap' if wraps else 'saturate'}"
        yield from (op for op in cases_matching(f"reorder:input=5x33:{keys}") if op.exact_by)


def leaves_range(op, pattern):
    """Where a float does not fit an integer type, neither peer promises anything."""
    has_range = op.dtype.is_float and op.out_dtype is not DType.BOOL
    return has_range and pattern not in ("small", "positive", "normal")


def reduce_cases():
    return [random_case("reduce", seed, activations=False) for seed in range(150)]


def reduced_in_torch(op, values):
    axes, total = op.reduced_axes, torch.float32 if op.dtype.is_float else TORCH_TYPES[op.out_dtype]
    rows = convert(values).movedim(axes, tuple(range(-len(axes), 0))).flatten(-len(axes))
    if op.gives_index:
        found = getattr(torch, op.mode)(rows.flip(-1) if op.ties == "last" else rows, -1)
        result = op.members - 1 - found if op.ties == "last" else found
    elif op.mode in ("max", "min"):
        result = getattr(rows, f"a{op.mode}")(-1)
    elif op.mode == "l2":
        result = torch.linalg.vector_norm(rows.to(total), dim=-1)
    elif op.mode == "prod":
        result = rows.to(total).prod(-1)
    elif op.mode == "mean" and op.dtype.is_float:
        result = rows.to(total).mean(-1)
    else:
        terms = rows.to(total if op.dtype.is_float else torch.int64)
        terms = {"l1": terms.abs(), "sum_squares": terms * terms}.get(op.mode, terms)
        result = terms.sum(-1).to(total)
        if op.mode == "mean":
            result = torch.div(result, op.members, rounding_mode="trunc")
    return result.to(TORCH_TYPES[op.out_dtype]).reshape(op.output_shape)


def test_pytorch_eltwise():
    def compute(op, *arrays):
        return IN_TORCH[op.mode](*map(convert, arrays))

    assert_all_pass(eltwise_cases(), compute, 140)


def test_pytorch_casts():
    def compute(op, values):
        return convert(values).to(TORCH_TYPES[op.out_dtype])

    assert_all_pass(cast_cases(), compute, 60, leaves_range)


def test_pytorch_reductions():
    assert_all_pass(reduce_cases(), reduced_in_torch, 140)


def in_onnx_runtime(op, kind, arrays, **attributes):
    if DType.BF16 in (op.dtype, op.out_dtype):
        return None  # its Python interface has no such arrays

    def described(name, dtype, shape):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)

    fed = {f"operand_{number}": each for number, each in enumerate(arrays)}
    graph = helper.make_graph(
        [helper.make_node(kind, list(fed), ["output"], **attributes)],
        op.name,
        [described(name, each.dtype, each.shape) for name, each in fed.items()],
        [described("output", op.out_dtype.numpy, op.output_shape)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10)
    errors = onnxruntime.capi.onnxruntime_pybind11_state
    try:
        session = session_of(model.SerializeToString())
    except (errors.NotImplemented, errors.InvalidGraph):
        return None
    return session.run(None, fed)[0]


def test_onnx_runtime_eltwise():
    def compute(op, *arrays):
        is_bitwise = op.mode in ("and", "or", "xor") and op.dtype is not DType.BOOL
        kind = f"Bitwise{IN_ONNX[op.mode]}" if is_bitwise else IN_ONNX[op.mode]
        return in_onnx_runtime(op, kind, arrays, **({"fmod": 1} if op.mode == "fmod" else {}))

    assert_all_pass((op for op in eltwise_cases() if op.mode in IN_ONNX), compute, 80)


def test_onnx_runtime_casts():
    def compute(op, values):
        target = helper.np_dtype_to_tensor_dtype(op.out_dtype.numpy)
        return in_onnx_runtime(op, "Cast", [values], to=target)

    assert_all_pass(cast_cases(), compute, 50, leaves_range)


@pytest.mark.parametrize("dtype", ["f32", "i32", "i64"])
def test_onnx_runtime_reductions(dtype):
    def compute(op, values):
        kind = REDUCTIONS_IN_ONNX.get(op.mode, f"Reduce{op.mode.capitalize()}")
        if not op.gives_index:
            return in_onnx_runtime(op, kind, [values, np.array(op.reduced_axes)])
        keys = {"axis": op.reduced_axes[0], "select_last_index": int(op.ties == "last")}
        return in_onnx_runtime(op, kind, [values], **keys) if len(op.axes) == 1 else None

    def departs(op, pattern):
        """Its extremes lose a NaN. It totals integers in doubles, and saturates the result."""
        if op.mode.endswith(("max", "min")):
            return pattern == "special"
        overflows = pattern not in ("small", "level") or (op.mode == "prod" and op.members > 6)
        return overflows and not op.dtype.is_float

    cases = cases_matching(f"reduce:input=6x19x5:axes=b,x,bf:mode=each:ties=each:dtype={dtype}")
    assert_all_pass(cases, compute, 25, departs)
