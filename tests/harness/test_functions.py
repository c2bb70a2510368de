"""Exploring a Python function."""

import re

import numpy as np
import pytest
from scipy.special import softmax

from clverify.device.select.registry import BUILT_IN
from clverify.harness import api
from clverify.harness.cases.language import CasePattern
from clverify.harness.cases.shrinking import Shrinker
from clverify.harness.functions.signature import Signature

QUICK = {"budget": 4}


def layer_norm(input, epsilon):
    x = input.astype(np.float64)
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + epsilon)


class Foreign:
    """All that it offers is DLPack. It claims to be on a GPU, and copies itself when asked to."""

    def __init__(self, values):
        self.values = values

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, dl_device=None, **_):
        assert dl_device == (1, 0)
        return np.array(self.values).__dlpack__()


def test_a_right_function_passes_and_says_what_was_reached():
    found = api.explore("mvn", layer_norm, **QUICK)
    assert (found.status, found.severity, found.failures) == ("pass", None, [])
    assert "to 70,001; sets" in found.reached
    assert re.search("epsilon [3-5] values", found.reached)


def test_a_failure_is_shrunk():
    def capped(x):
        return np.concatenate([softmax(part, 1) for part in np.split(x, [777], 1) if part.size], 1)

    found = api.explore("softmax", capped, **QUICK)
    assert (found.status, found.severity, found.passes_with) == ("fail", "wrong", ())
    assert found.failures[0].case == "softmax:input=1x778"


def test_an_ignored_key_is_found():
    with pytest.raises(AssertionError, match="epsilon="):
        api.assert_correct("mvn", lambda input, epsilon: layer_norm(input, 1e-5), **QUICK)


def test_shrinking_keeps_the_keys_that_were_given():
    def spoilt_maximum(*inputs):
        return np.maximum.reduce(np.broadcast_arrays(*inputs[:5]))

    (failure,) = api.explore("eltwise:mode=max", spoilt_maximum, budget=8).failures
    assert (failure.case.count("+"), failure.case.endswith(":mode=max")) == (5, True)


def test_the_parameters_say_which_inputs_it_takes():
    found = api.explore("fully_connected", lambda input, weights: input @ weights.T, **QUICK)
    assert found.status == "pass"
    assert {"rank 2", "bias none"} <= set(found.reached.split("; "))


@pytest.mark.parametrize(
    ("pattern", "function", "case", "is_taken"),
    [
        ("mvn", lambda op, input: 0, "mvn:input=2x4x3:axis=f", True),
        ("mvn", lambda op, input: 0, "mvn:input=2x4x3:groups=2", False),
        ("mvn:groups=2", lambda op, input: 0, "mvn:input=2x4x3:groups=2", True),
        ("mvn", lambda op, input, groups: 0, "mvn:input=2x4x3:groups=2", True),
        ("mvn", lambda input, axis: 0, "mvn:input=2x4x3:axis=byx", False),
        ("mvn", lambda x, scale=None, shift=None: 0, "mvn:input=2x4:residual=yes", False),
        ("mvn", lambda input, residual: 0, "mvn:input=2x4:residual=yes", True),
        ("rms_norm", lambda x, w: 0, "rms_norm:input=2x4", True),
        ("rms_norm", lambda x, w: 0, "rms_norm:input=2x4:scale=no:residual=yes", False),
    ],
)
def test_a_function_gets_only_what_it_was_written_for(pattern, function, case, is_taken):
    signature = Signature(CasePattern.parse(pattern, BUILT_IN), function, None)
    assert signature.takes(api.parse_case(case)) == is_taken


def test_a_pattern_and_accepts_narrow_the_cases():
    def is_even(op):
        return op.input[0] % 2 == 0

    pattern = "softmax:input=*x*x768:axis=x"
    found = api.explore(pattern, lambda x, axis=-1: softmax(x, axis), accepts=is_even, **QUICK)
    shapes = [api.parse_case(each.case).input for each in found.judgements]
    assert found.status == "pass"
    assert {(batch % 2, width) for batch, _, width in shapes} == {(0, 768)}


def test_a_function_that_changes_its_input_is_noticed():
    def careless(input):
        input.values -= input.values.max(1, keepdims=True)
        return Foreign(softmax(input.values, 1))

    def careful(input):
        return Foreign(softmax(input.values, 1))

    api.assert_correct("softmax", careful, convert=Foreign, **QUICK)
    found = api.explore("softmax", careless, convert=Foreign, **QUICK)
    assert (found.severity, "changed input, an input" in str(found)) == ("wrong", True)


def test_an_exception_is_a_failure_and_a_refusal_is_not():
    def short(input, error):
        if input.shape[1] > 100:
            raise error("too long")
        return softmax(input, 1)

    found = api.explore("softmax", lambda input: short(input, NotImplementedError), **QUICK)
    assert found.status == "pass"
    assert any("never tried past classes" in text for text in found.warnings)
    (failure,) = api.explore("softmax", lambda input: short(input, IndexError), **QUICK).failures
    assert (failure.case, failure.status) == ("softmax:input=1x101", "error")
    assert failure.message.startswith("raised IndexError: too long")


@pytest.mark.parametrize(
    ("pattern", "function", "options", "cause"),
    [
        ("sofmax", layer_norm, {}, "did you mean 'softmax'"),
        ("softmax:axis=q", layer_norm, {}, "unknown axis 'q'"),
        ("softmax:input=*", layer_norm, {}, "write one like"),
        ("permute", lambda input: input, {}, "give order in the pattern"),
        ("softmax", 3, {}, "must be a function"),
        ("mvn", layer_norm, {"budget": -1}, "budget=-1 is not valid"),
        pytest.param(
            "softmax",
            layer_norm,
            {},
            "its parameters do not fit the inputs input",
            marks=pytest.mark.long,
        ),
    ],
)
def test_a_mistake_is_named(pattern, function, options, cause):
    with pytest.raises(api.InputError, match=cause):
        api.explore(pattern, function, **options)


@pytest.fixture
def keepdims():
    return True


@pytest.mark.clverify_explore("pooling:mode=max", **QUICK)
def test_the_marker_explores_the_test_itself(input, keepdims):
    return input.max((2, 3), keepdims=keepdims)


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="the marker must be able to fail")
@pytest.mark.clverify_explore("eltwise:mode=sub", **QUICK)
def test_the_marker_fails_a_wrong_function(input, input_1):
    return input_1 - input


@pytest.mark.long
def test_parameters_with_defaults_are_varied_or_named():
    assert api.explore("gemm", lambda a, b, alpha=1: a @ b, **QUICK).status == "fail"

    def subtracts_its_bias(x, w, b=None):
        return x @ w.T if b is None else x @ w.T - b

    assert api.explore("fully_connected", subtracts_its_bias, **QUICK).status == "fail"
    found = api.explore("softmax", lambda x, axis=-1: softmax(x, axis), **QUICK)
    assert "axis was not varied" in found.warnings[0]


def test_a_conversion_is_no_change_of_an_input():
    relu = "activation:activation=relu"
    api.assert_correct(relu, lambda x: np.maximum(x, 0).T, convert=np.transpose, **QUICK)


def test_a_conversion_that_refuses_bf16_gets_f32_and_is_narrowed():
    class Wide:
        def __init__(self, values):
            if values.dtype != np.float32:
                raise TypeError("only f32")
            self.bfloat16 = lambda: values.astype(api.DType.BF16.numpy)

    def negated(input):
        assert input.dtype == api.DType.BF16.numpy
        return -input

    api.assert_correct("activation:input=2x9:activation=negative:dtype=bf16", negated, convert=Wide)


def test_the_bits_of_bf16_are_not_taken_for_numbers():
    bits = np.array([[0x3F80, 0x4000]], np.uint16)
    with pytest.raises(api.InputError, match="holds uint16, which may be bits"):
        api.judge("reorder:input=1x2:dtype=bf16", {"input": bits}, {"output": bits})


def test_a_boolean_mask_for_an_added_one_is_pointed_out():
    inputs = {"input": [[0, 0]], "mask": [[True, False]]}
    found = api.judge("softmax:input=1x2:mask=added", inputs, {"output": [[1, 0]]})
    assert (found.status, "mask holds booleans" in found.message) == ("fail", True)


def test_a_window_shrinks_with_the_keys():
    case = "attention:input=1x1x1x1+1x1x{0}x1+1x1x{0}x1:causal=last:window={1}"
    start = api.parse_case(case.format(4096, 1000))
    shrinker = Shrinker(start, lambda op: 0 < op.window < op.cache_size, float("inf"))
    assert shrinker.shrink().id == case.format(2, 1)


def test_a_narrow_window_does_not_bring_more_scores_than_a_function_can_hold():
    pattern = CasePattern.parse("attention:causal=last", BUILT_IN)
    takes = Signature(pattern, lambda q, k, v, window: q, None).takes
    case = "attention:input=1x1x{}x1+1x1x70001x1+1x1x70001x1:causal=last:window=2"
    assert [takes(api.parse_case(case.format(n))) for n in (256, 4096)] == [True, False]
