"""Attention and the masked softmax against PyTorch, ONNX Runtime and ONNX's own reference."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import torch
from attention_models import visible
from built_in import parse_case, random_case
from onnx import helper
from onnx.reference import ReferenceEvaluator
from peers.of_onnx_runtime import session_of
from peers.of_pytorch import convert
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention

from clverify.harness import api
from clverify.reference.errors import InputError


def cases(name, count, takes=lambda op: True, **keys):
    """Random ones, with those keys set, or at their defaults for None."""
    found, seed = [], 0
    while len(found) < count:
        drawn, seed = random_case(name, seed, activations=False), seed + 1
        with suppress(InputError):
            op = drawn.from_text({k: v for k, v in (drawn.to_text() | keys).items() if v})
            found += [op] * (op.flops < 2e6 and bool(takes(op)))
    return found


def one_type(dtype):
    return {"dtype": dtype, **dict.fromkeys(("out_dtype", "cache_dtype", "mask_dtype"))}


def assert_passes(some, compute, arithmetic="", left_out=()):
    statuses = Counter()
    for op in some:
        for name, inputs in api.inputs(op.id, arithmetic=arithmetic):
            if name not in left_out:
                result = api.judge(op.id, inputs, compute(op, inputs), arithmetic=arithmetic)
                assert result.status != "fail", f"{op.id}, {name}: {result.message}"
                statuses[str(result.status)] += 1
    assert statuses["pass"] > statuses.total() / 2


def assert_agrees(some, compute):
    for op in some:
        inputs = op.generate(op.typical, 0)
        wide = {n: v if v.dtype.kind in "bi" else np.float64(v) for n, v in inputs.items()}
        expected = np.asarray(compute(op, wide)["output"])
        np.testing.assert_allclose(
            op.evaluate(inputs)["output"], expected, 1e-6, 1e-6, err_msg=op.id
        )


def without_garbage(op, inputs):
    """For a peer that hides the keys past a length with a mask."""
    places = np.arange(op.cache_size)[:, None]
    is_real = places < np.reshape(inputs.get("lengths", op.cache_size), (-1, 1, 1, 1))
    return [np.where(is_real, inputs[n], inputs[n].dtype.type(0)) for n in ("input_1", "input_2")]


def by_sdpa(op, inputs):
    """A sink is one more key, of zeros, whose logit comes from the mask."""
    queries, keys, values = map(convert, (inputs["input"], *without_garbage(op, inputs)))
    options = {"enable_gqa": True, "scale": op.scale if "scale" in op.to_text() else None}
    if op.mask == "none" and not (op.lengths or op.window or op.ahead or op.sinks):
        options["is_causal"] = op.causal == "first"
        if op.causal == "last":
            options["attn_mask"] = causal_lower_right(op.queries, op.cache_size)
        return {"output": scaled_dot_product_attention(queries, keys, values, **options)}
    kept = torch.from_numpy(visible(op, inputs.get("lengths", op.cache_size)))
    mask = kept & convert(inputs["mask"]) if op.mask == "bool" else kept
    if op.mask == "added" or op.sinks:
        bias = convert(inputs["mask"]) if op.mask == "added" else queries.new_zeros(())
        mask = torch.where(mask, bias, -torch.inf).expand(op.logits_shape)
    if op.sinks:
        sinks = convert(inputs["sinks"])[:, None, None].expand(*op.input[:3], 1)
        mask = torch.cat([mask, sinks], -1)
        keys, values = (torch.nn.functional.pad(each, (0, 0, 0, 1)) for each in (keys, values))
    return {"output": scaled_dot_product_attention(queries, keys, values, mask, **options)}


def test_pytorch_agrees_in_float64():
    assert_agrees(cases("attention", 40, softcap=None), by_sdpa)


@pytest.mark.parametrize(
    ("dtype", "arithmetic"),
    [("f32", ""), ("f16", "f16_probabilities"), ("bf16", "bf16_probabilities")],
)
def test_pytorch_passes(dtype, arithmetic):
    assert_passes(cases("attention", 7, softcap=None, **one_type(dtype)), by_sdpa, arithmetic)


def model_of(node, fed, opset):
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
        for name, v in fed.items()
    ]
    kind = inputs[0].type.tensor_type.elem_type
    outputs = [helper.make_tensor_value_info(name, kind, None) for name in node.output]
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], "peer", inputs, outputs)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def in_onnx_runtime(node, fed, opset=24):
    model = model_of(node, fed, opset).SerializeToString()
    return session_of(model).run(None, fed)[0]


def attention_node(op, inputs):
    """With `nonpad_kv_seqlen`, ONNX aligns its band to the last key, and otherwise to the first."""
    keys, values = without_garbage(op, inputs)
    fed = {"q": inputs["input"], "k": keys, "v": values}
    if op.mask != "none":
        # A shorter mask is padded, and not stretched.
        whole = (*op.mask_shape[:2], *op.logits_shape[2:])
        fed["mask"] = np.broadcast_to(inputs["mask"], whole).copy()
    if op.lengths or op.causal == "last":
        fed["lengths"] = np.int64(inputs.get("lengths", [op.cache_size] * op.input[0]))
    attributes = {"softcap": op.softcap, "is_causal": int(op.causal != "no" and not op.ahead)}
    attributes |= {"scale": op.scale} if "scale" in op.to_text() else {}
    attributes |= {"right_window_size": op.ahead} if op.ahead else {}
    attributes |= {"left_window_size": op.window - op.ahead - 1} if op.window else {}
    names = [name * (name in fed) for name in ("q", "k", "v", "mask", "past", "past", "lengths")]
    return helper.make_node("Attention", names, ["y"], **attributes), fed


def has_attention_node(op):
    return not (op.lengths and op.causal == "first") and not 0 < op.window <= op.ahead


def test_onnx_agrees_in_float64():
    def compute(op, inputs):
        node, fed = attention_node(op, inputs)
        return {"output": ReferenceEvaluator(model_of(node, fed, 25)).run(None, fed)[0]}

    some = cases("attention", 50, has_attention_node, sinks=None)
    assert any(op.window and op.ahead for op in some)
    assert_agrees(some, compute)


def test_onnx_runtimes_attention_passes():
    def compute(op, inputs):
        return {"output": in_onnx_runtime(*attention_node(op, inputs))}

    left_out = dict.fromkeys(("sinks", "window", "ahead"))
    assert_passes(
        cases("attention", 10, has_attention_node, **left_out, **one_type("f32")), compute
    )


def by_group_query_attention(op, inputs):
    """The newest keys come token-major, as the queries do, and the others in a padded cache."""
    batch, new = op.input[0], op.queries
    lengths = inputs["lengths"]

    def by_token(array):
        return np.ascontiguousarray(array.swapaxes(1, 2)).reshape(batch, new, -1)

    def newest(cache):
        return by_token(
            np.stack([each[:, n - new : n] for each, n in zip(cache, lengths, strict=True)])
        )

    fed = {
        "q": by_token(inputs["input"]),
        "k": newest(inputs["input_1"]),
        "v": newest(inputs["input_2"]),
        "past_k": inputs["input_1"],
        "past_v": inputs["input_2"],
        "last": lengths - 1,
        "total": np.array(lengths.max(), np.int32),
    }
    names = [*fed, *([""] * 4 + ["sinks"]) * op.sinks]
    node = helper.make_node(
        "GroupQueryAttention",
        names,
        ["y", "present_k", "present_v"],
        domain="com.microsoft",
        num_heads=op.heads,
        kv_num_heads=op.cache_heads,
        softcap=op.softcap,
        local_window_size=op.window or -1,
    )
    result = in_onnx_runtime(node, fed | ({"sinks": inputs["sinks"]} if op.sinks else {}), 21)
    return {"output": result.reshape(batch, new, op.heads, -1).swapaxes(1, 2)}


def test_onnx_runtimes_group_query_attention_passes():
    shapes = ("3x8x1x64+3x2x300x64+3x2x300x64", "1x6x17x16+1x3x90x16+1x3x90x16")
    extras = ("", ":window=20", ":softcap=30:sinks=yes")
    some = [
        parse_case(f"attention:input={each}:causal=last:lengths=yes{more}")
        for each in shapes
        for more in extras
    ]
    # It has no lengths below the number of queries.
    assert_passes(some, by_group_query_attention, left_out=("padded", "empty_rows"))


def by_softmax(op, inputs):
    logits = convert(inputs["input"])
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32)) * op.scale
    if op.mask != "none":
        mask = convert(inputs["mask"])
        logits = logits.masked_fill(~mask, -torch.inf) if op.mask == "bool" else logits + mask
    axes = [op.tensors["input"].axes.index(axis) for axis in op.class_axes]
    result = logits.flatten(axes[0], axes[-1]).softmax(axes[0]).reshape(op.input)
    if result.dtype is not torch.float64:
        result = result.to(convert(np.zeros(1, op.out_dtype.numpy)).dtype)
    return {"output": result}


def test_pytorchs_masked_softmax_agrees_and_passes():
    some = cases("softmax", 30, lambda op: not op.is_plain)
    assert_agrees(some, by_softmax)
    assert_passes(some, by_softmax)


def test_a_peer_that_is_given_another_case_fails():
    op = parse_case("attention:input=1x4x6x16+1x2x20x16+1x2x20x16:causal=last")
    with pytest.raises(AssertionError, match="output is wrong"):
        assert_passes([op], lambda op, inputs: by_sdpa(replace(op, causal="first"), inputs))
