"""What single nodes become, on values worked out here. onnx_peer.py has other people's values."""

# It skips itself, before its imports, where the onnx extra is not installed.
# ruff: noqa: E402

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")

from onnx_chains import failures, judged, nodes_of, one_node_model
from onnx_models import model, node, zeros

from clverify.harness.cases.importers.onnx_cases import cases_of

f16, f32, i8, u8, i16, i32 = np.float16, np.float32, np.int8, np.uint8, np.int16, np.int32
QUANTISED_PAIR = [u8([[130, 120]]), f32(0.5), u8(128), i8([[3], [-1]]), f32(0.25), i8(1)]


def made_of(kind, operands, outputs="y", opset=21, **attributes):
    """A model of that node, in which all operands but the first are constants; and those."""
    names = ["" if each is None else f"x{place}" for place, each in enumerate(operands)]
    named = {name: np.asarray(each) for name, each in zip(names, operands, strict=True) if name}
    domain = "com.microsoft" if kind.startswith("ort.") else ""
    proto = node(kind.removeprefix("ort."), " ".join(names), outputs, domain=domain, **attributes)
    return one_node_model(proto, named, ["x0"], opset), named


def found_in(made):
    """For each compute node, the ids of its cases or its reason."""
    found = cases_of(nodes_of(made)).values()
    return [each if isinstance(each, str) else [op.id for op in each] for each in found]


# The kind, its operands and attributes, its result, and the result of a case that is only like it.
RESULTS = {
    "QGemm without y_scale": ("ort.QGemm", QUANTISED_PAIR, {}, f32([[2.5]]), f32([[3]])),
    "QGemm with it": (
        "ort.QGemm",
        [*QUANTISED_PAIR, None, f32(1), u8(7)],
        {},
        u8([[9]]),
        u8([[10]]),
    ),
    "8-bit Div truncates": (
        "Div",
        [i8([7, -7, 5]), i8([2, 2, 3])],
        {},
        i8([3, -3, 1]),
        i8([4, -4, 2]),
    ),
    "8-bit Add wraps": ("Add", [u8([200, 1]), u8([100, 2])], {}, u8([44, 3]), u8([255, 3])),
    "i16": ("Mul", [i16([300, -2]), i16([100, 3])], {}, i16([30000, -6]), i16([127, -6])),
    "a narrowing Cast": ("Cast", [i32([200, 5])], {"to": 3}, i8([-56, 5]), i8([127, 5])),
    "QuantizeLinear": (
        "QuantizeLinear",
        [f32([1.25, -3]), f32(0.5), u8(9)],
        {},
        u8([11, 3]),
        u8([12, 3]),
    ),
    "DequantizeLinear": (
        "DequantizeLinear",
        [u8([11, 3]), f32(0.5), u8(9)],
        {},
        f32([1, -3]),
        f32([11, 3]),
    ),
    "MatMulInteger": (
        "MatMulInteger",
        [QUANTISED_PAIR[n] for n in (0, 3, 2, 5)],
        {},
        i32([[20]]),
        i32([[270]]),
    ),
    "QLinearMatMul": (
        "QLinearMatMul",
        [*QUANTISED_PAIR, f32(0.5), u8(7)],
        {},
        u8([[12]]),
        u8([[5]]),
    ),
    "ConvInteger pads with its zero point": (
        "ConvInteger",
        [u8([[[12]]]), u8([[[1, 1]]]), u8(10)],
        {"pads": [1, 0]},
        i32([[[2]]]),
        i32([[[-8]]]),
    ),
    "QLinearAdd": (
        "ort.QLinearAdd",
        [u8([12]), f32(2), u8(10), u8([5]), f32(4), u8(0), f32(3), u8(1)],
        {},
        u8([9]),
        u8([17]),
    ),
    "an f16 batch norm keeps its epsilon": (
        "BatchNormalization",
        [f16([[1]]), f16([1]), *f16([[0], [0], [0]])],
        {"epsilon": 2.0**-16},
        f16([[256]]),
        f16([[119.5]]),
    ),
    "Clip with its limits reversed": (
        "Clip",
        [f32([0, 9]), f32(5), f32(2)],
        {},
        f32([2, 2]),
        f32([5, 5]),
    ),
    "MeanVarianceNormalization's default axes": (
        "MeanVarianceNormalization",
        [f32([1, 5, 3, 9]).reshape(2, 2, 1, 1)],
        {},
        f32([-1, -1, 1, 1]).reshape(2, 2, 1, 1),
        f32([-1, 1, -1, 1]).reshape(2, 2, 1, 1),
    ),
    "LayerNormalization below opset 17": (
        "LayerNormalization",
        [f32([[1, 3]]), f32([2, 3])],
        {"opset": 13, "epsilon": 3.0},
        f32([[-1, 1.5]]),
        f32([[-2, 3]]),
    ),
    "GroupNormalization 18": (
        "GroupNormalization",
        [f32([[[1], [3]]]), f32([2]), f32([5])],
        {"opset": 18, "num_groups": 1, "epsilon": 3.0},
        f32([[[4], [6]]]),
        f32([[[3], [7]]]),
    ),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_nodes_result_passes_and_a_near_one_fails(name):
    kind, operands, attributes, right, wrong = RESULTS[name]
    made, named = made_of(kind, operands, **attributes)
    assert not failures(judged(made, named | {"y": right}))
    assert failures(judged(made, named | {"y": wrong}))


@pytest.mark.parametrize(
    ("kind", "count", "cases"), [("Concat", 601, 1), ("Concat", 1002, 3), ("Sum", 102, 2)]
)
def test_more_inputs_than_a_case_has_make_a_chain(kind, count, cases):
    operands = [f32([[n, -n]]) for n in range(count)]
    made, named = made_of(kind, operands, axis=0 if kind == "Concat" else None)
    result = np.vstack(operands) if kind == "Concat" else sum(operands)
    assert len(*found_in(made)) == cases
    assert {each.status for each in judged(made, named | {"y": result})} == {"pass"}


def group_query(more=None, outputs="y", **attributes):
    operands = [zeros(1, 3, 64), zeros(1, 3, 32), zeros(1, 3, 32), None, None, i32([2]), i32(3)]
    operands += [(more or {}).get(place) for place in range(7, 17)]
    heads = {"num_heads": 4, "kv_num_heads": 2}
    return made_of("ort.GroupQueryAttention", operands, outputs, **heads, **attributes)


REFUSED = {
    "its attribute causal is not supported": lambda: group_query(causal=0),
    "its attribute sliding_window_cache is not supported": lambda: group_query(
        sliding_window_cache=1
    ),
    "its attribute k_quant_type is not supported": lambda: group_query(k_quant_type="PER_TENSOR"),
    "its input q_norm_weight is not supported": lambda: group_query({14: zeros(16)}),
    "its input query_seqlens is not supported": lambda: group_query({16: i32([2])}),
    "its output output_qk is not supported": lambda: group_query(outputs="y k v qk", qk_output=1),
    "its attribute from_a_later_release is not supported": lambda: group_query(
        from_a_later_release=1
    ),
    "its input number 1 is not supported": lambda: made_of("ort.Gelu", [zeros(3), zeros(3)]),
    "its output Indices is not supported": lambda: made_of(
        "MaxPool", [zeros(1, 1, 4)], "y at", kernel_shape=[2]
    ),
    "it works on double": lambda: made_of("Relu", [np.zeros(3)]),
    "its input or output has a scale or zero point for each row or feature": lambda: made_of(
        "MatMulInteger", [zeros(2, 3, dtype=u8), zeros(3, 2, dtype=u8), u8([1, 2])]
    ),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_no_case_computes_is_refused_by_name(reason):
    assert found_in(REFUSED[reason]()[0]) == [reason]


def test_an_optional_output_that_nothing_reads_needs_no_case():
    made = model([node("MaxPool", "x", "y at", kernel_shape=[2])], {"x": (1, 1, 4)})
    assert found_in(made) == [["pooling:input=1x1x4:window=2"]]


def test_the_bias_of_a_single_row_is_one_for_each_feature():
    made, _ = made_of("Gemm", [zeros(1, 4), zeros(3, 4), zeros(3)], transB=1)
    assert found_in(made) == [["fully_connected:input=1x4:outputs=3"]]


def test_decoding_is_a_chain_in_which_nothing_is_transposed():
    new, past, table = zeros(1, 1, 32), zeros(1, 2, 7, 16), zeros(20, 8)
    operands = [zeros(1, 1, 64), new, new, past, past, i32([7]), i32(8), table, table]
    attributes = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    made, _ = made_of("ort.GroupQueryAttention", operands, "y keys values", **attributes)
    assert found_in(made) == [
        [
            "rope:input=1x1x4x16:order=bshd:context=20",
            "rope:input=1x1x2x16:order=bshd:context=20",
            *["concatenation:input=1x2x7x16+1x2x1x16:axis=y"] * 2,
            "attention:input=1x4x1x16+1x2x8x16+1x2x8x16:causal=last:lengths=yes",
        ]
    ]


@pytest.mark.parametrize(
    ("axis", "ops"), [(1, ["fully_connected"]), (0, ["dequantise", "fully_connected", "quantise"])]
)
def test_quantisers_are_part_of_a_product_only_if_its_case_has_their_scales(axis, ops):
    nodes = [
        node("DequantizeLinear", "x half zero", "data"),
        node("DequantizeLinear", "w scales", "weights", axis=axis),
        node("MatMul", "data weights", "sums"),
        node("QuantizeLinear", "sums half zero"),
    ]
    constants = {"half": f32(0.5), "zero": u8(9), "w": i8([[1, 2], [3, -4]]), "scales": f32([2, 1])}
    made = model(nodes, inputs := {"x": u8([[10, 11]])}, constants, opset=21)
    assert [case.partition(":")[0] for cases in found_in(made) for case in cases] == ops
    if axis:
        (verdict,) = judged(made, inputs | constants | {"y": u8([[23, 3]])}, place=2)
        assert verdict.status == "pass"
