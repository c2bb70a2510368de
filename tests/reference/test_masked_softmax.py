"""Softmax with a scale and a mask: its bound holds, and its patterns show the faults of both."""

import numpy as np
import pytest
from built_in import parse_case

from clverify.harness.verdict.elements import judge
from clverify.reference.bounds.arithmetic import Arithmetic
from clverify.reference.errors import InputError

CASE = "softmax:input=2x3x4x50:axis=x:scale=0.3:mask_shape=2x1x4x50"


def rounded(x, scale, bias):
    return x * scale + bias


def fused(x, scale, bias):
    """The subtraction of the maximum gets the product before it is rounded."""
    return np.float64(x) * scale + bias


def in_f16(x, scale, bias):
    return np.float32(np.float16(x) * np.float16(scale) + np.float16(bias))


def softmax(op, inputs, logits_of, top_of=lambda logits: logits.max(-1, keepdims=True)):
    bias = inputs.get("mask", 0)
    bias = np.float32(np.where(bias, 0, -np.inf) if op.mask == "bool" else bias)
    with np.errstate(all="ignore"):
        logits = logits_of(np.float32(inputs["input"]), np.float32(op.scale), bias)
        terms = np.exp(np.float32(logits - top_of(np.float32(logits))))
        return {"output": (terms / terms.cumsum(-1)[..., -1:]).astype(op.out_dtype.numpy)}


def verdicts(op, *model):
    data = ((each.name, op.generate(each, 0)) for each in op.patterns())
    return {name: judge(op, inputs, [softmax(op, inputs, *model)])[0] for name, inputs in data}


def failing(op, *model):
    return {name for name, verdict in verdicts(op, *model).items() if verdict.failure}


@pytest.mark.parametrize("logits_of", [rounded, fused])
@pytest.mark.parametrize("keys", ["mask=added", "mask=bool:dtype=f16", "mask=added:dtype=bf16"])
def test_right_forms_pass(keys, logits_of):
    found = verdicts(parse_case(f"{CASE}:{keys}"), logits_of)
    assert [each.failure for each in found.values() if each.failure] == []
    assert all(found[name].informative for name in ("level", "masked", "normal"))


def test_logits_in_f16_need_their_declaration():
    op = parse_case(f"{CASE}:mask=added:dtype=f16")
    assert failing(op, in_f16)
    assert failing(op.declaring(Arithmetic.F16_STEPS), in_f16) == set()


@pytest.mark.parametrize(
    "logits_of",
    [
        pytest.param(lambda x, scale, bias: (x + bias) * scale, id="the mask is scaled too"),
        pytest.param(lambda x, _, bias: x + bias, id="no scale"),
        pytest.param(lambda x, scale, _: x * scale, id="no mask"),
        pytest.param(lambda x, scale, bias: x * scale + bias[:1], id="one batch item's mask"),
    ],
)
def test_faults_fail_ordinary_data_even_in_bf16(logits_of):
    assert "normal" in failing(parse_case(f"{CASE}:mask=added:dtype=bf16"), logits_of)


def test_bf16_patterns_show_a_wrong_maximum():
    op = parse_case("softmax:input=3x50:dtype=bf16")
    assert failing(op, rounded) == set()
    assert failing(op, rounded, lambda _: 0) >= {"shifted_up", "shifted_down"}
    shifted = op.generate(next(each for each in op.patterns() if each.name == "shifted_up"), 0)
    assert len(np.unique(np.float32(shifted["input"]))) > 10


@pytest.mark.parametrize("keys", ["scale=0.3", "mask=bool", "scale=0.125:mask=added"])
def test_level_data_shows_one_class_among_100000(keys):
    op = parse_case(f"softmax:input=1x100000:{keys}")
    blocks = [each.interval for each in op.expected(op.generate(op.patterns()[0], 0))]
    share = max(each.value.max() for each in blocks)
    assert max((each.high - each.value).max() for each in blocks) < share * share


@pytest.mark.parametrize(
    ("keys", "cause"),
    [("scale=-1", "above 0"), ("mask=bool:mask_shape=1x1x8", "does not broadcast to 2x8")],
)
def test_an_impossible_case_is_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        parse_case(f"softmax:input=2x8:{keys}")
