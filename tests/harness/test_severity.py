"""What kind of failure it is, and which declarations it is told."""

import re
from functools import partial

import numpy as np
import other_arithmetic as others
import pytest
from scipy.special import softmax

from clverify.harness import api
from clverify.harness.functions.checking import FunctionCheck

CONVOLUTION = "convolution:input=2x{}x11x14:filters=8:window=3"
HALVES = "fully_connected:input=16x{}:outputs=32:dtype=f16"
QUANTISED = "fully_connected:input=16x256:outputs=32:dtype=i8:quant=channel"
ACTIVATION = "activation:input=8x500:activation="

# A case, a right implementation, and what it needs.
EXTREME = [
    (ACTIVATION + "relu", lambda input: np.fmax(input, 0), "finite_only"),
    (ACTIVATION + "softplus", lambda input: np.log(1 + np.exp(input)), "finite_only"),
    (
        "eltwise:input=8x500+8x500:mode=div",
        lambda input, input_1: input * (1 / input_1),
        "finite_only",
    ),
    (
        "pooling:input=2x3x4x4",
        lambda input: np.fmax.reduce(input, (2, 3), keepdims=True),
        "finite_only",
    ),
    ("softmax:input=8x99", lambda input: softmax(np.nan_to_num(input), 1), "finite_only"),
    (HALVES.format(256), others.saturating, "saturating_f16"),
    (HALVES.format(256), others.flushing, "flush_to_zero"),
    (
        "reorder:input=8x500:dtype=f16:out_dtype=f32",
        lambda input: np.where(abs(input) < 2.0**-14, 1.5 * input.astype(np.float32), input),
        "inexact_denormals",
    ),
]
IMPRECISE = [
    (ACTIVATION + "sigmoid", lambda input: np.tanh(input / 2) / 2 + 0.5, "approximate_activations"),
    (ACTIVATION + "gelu", others.tanh_gelu, "tanh_gelu"),
    (QUANTISED, partial(others.requantised, np.rint, -128), "ties_to_even"),
    (HALVES.format(256), others.late_bias, "f16_steps"),
    (HALVES.format(64), others.f16_sums, "f16_sums"),
    (HALVES.format(1500), others.f16_sums, "f16_sums"),
    ("gemm:input=16x64+64x16", partial(others.short_operands, 11), "tf32_operands"),
    ("gemm:input=9x9000+9000x9", partial(others.short_operands, 11, rounds=False), "tf32_operands"),
    ("gemm:input=16x512+512x16", partial(others.short_operands, 8), "bf16_operands"),
    ("batch_norm:input=64x8:stats=given:dtype=f16", others.given_statistics, "plain_epsilon"),
    *(
        (CONVOLUTION.format(features), function, "winograd")
        for features in (1, 128)
        for function in (partial(others.winograd, 2), partial(others.winograd, 4), others.by_fft)
    ),
    ("softmax:input=8x1000", others.by_log, "softmax_by_log"),
    ("mvn:input=8x768", others.one_pass, "one_pass_variance"),
    ("pooling:input=2x30x27x27:mode=average", others.scaled_terms, "scaled_terms"),
    ("lrn:input=8x300", others.sliding_lrn, "sliding_sums"),
]


def dropping_a_term(input, input_1):
    return np.delete(input, 77, 1) @ np.delete(input_1, 77, 0)


def unbiased(input):
    x = input.astype(np.float64)
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, ddof=1, keepdims=True) + 1e-5)


def winograd_without_a_tap(input, weights, bias):
    weights[:, -1, -1, -1] = 0
    return others.winograd(4, input, weights, bias)


def pruning(input, weights, bias):
    return input @ (weights * (abs(weights) > 1e-14)).T + bias


WRONG = [
    ("gemm:input=8x100+100x8", dropping_a_term),
    ("gemm:input=32x20000+20000x32", dropping_a_term),
    (CONVOLUTION.format(256), winograd_without_a_tap),
    ("mvn:input=8x16", unbiased),
    ("softmax:input=8x99", lambda input: np.exp(input) / np.exp(input).sum(1, keepdims=True)),
    ("softmax:input=2x70001:dtype=f16", lambda input: softmax(input[:, ::-1].astype(float), 1)),
    (ACTIVATION + "relu", lambda input: np.fmax(input, 0.01 * input)),
    (QUANTISED, partial(others.requantised, others.half_away, -127)),
    ("fully_connected:input=4x64:outputs=8", pruning),
]


def told(case, function, **options):
    with pytest.raises(AssertionError) as failure:
        api.assert_correct(case, function, **options)
    return str(failure.value).splitlines()[1]


def judgements(case, function, seed=0):
    for _, inputs in api.inputs(case, seed=seed):
        with np.errstate(all="ignore"):
            result = function(**{name: each.copy() for name, each in inputs.items()})
        if (found := api.judge(case, inputs, {"output": result})).status == "fail":
            yield found, inputs, {"output": result}


@pytest.mark.parametrize(("case", "function", "needed"), EXTREME + IMPRECISE)
def test_right_code_is_told_the_declaration_under_which_it_passes(case, function, needed):
    headline = told(case, function)
    assert headline.endswith(f"; passes with arithmetic={needed}")
    assert headline.startswith("right on ordinary data; ") == ((case, function, needed) in EXTREME)
    for seed in range(3):
        api.assert_correct(case, function, arithmetic=needed, seed=seed)


@pytest.mark.parametrize(("case", "function", "needed"), EXTREME + IMPRECISE)
def test_a_judgement_has_its_severity_and_passes_with_what_it_is_told(case, function, needed):
    found = list(judgements(case, function))
    severities = {each.severity for each, _, _ in found}
    if (case, function, needed) in EXTREME:
        assert severities == {"extreme"}
    elif needed != "f16_sums":  # whose long sums need data of their own
        assert "imprecise" in severities
        assert "wrong" not in severities
    for each, inputs, outputs in found:
        if each.passes_with:
            assert api.judge(case, inputs, outputs, arithmetic=each.passes_with).status == "pass"


@pytest.mark.parametrize(("case", "function"), WRONG)
def test_wrong_code_is_told_no_declaration(case, function):
    assert re.match(r"pattern \w+: output is wrong", told(case, function))
    assert any(each.severity == "wrong" for each, _, _ in judgements(case, function))


def test_messages_begin_with_the_plain_truth():
    assert told(*EXTREME[0][:2]) == (
        "right on ordinary data; loses NaN; passes with arithmetic=finite_only"
    )
    product = told("gemm:input=16x64+64x16", partial(others.short_operands, 11))
    assert re.match(r"off by [0-9]+ roundings? to 11 bits, as with TF32; ", product)
    assert "a one-pass variance does: a real weakness" in told("mvn:input=8x768", others.one_pass)


def test_what_was_declared_stays_in_what_is_told():
    headline = told("mvn:input=8x768", others.one_pass, arithmetic="finite_only")
    assert headline.endswith("arithmetic=finite_only,one_pass_variance")


def test_a_small_error_in_f16_is_not_put_down_to_denormals():
    assert not told("mvn:input=8x2048:dtype=f16", unbiased).startswith("right on ordinary data")

    # Among so many shifts, a few are denormal.
    def without_the_first(input, scale, shift):
        x = input.astype(np.float64)
        deviations = x - x[:, 1:].sum(1, keepdims=True) / x.shape[1]
        return deviations / np.sqrt(x.var(1, keepdims=True) + 1e-5) * scale + shift

    case = "mvn:input=2x81920:scale_shift=yes:dtype=f16"
    assert not told(case, without_the_first).startswith("right on ordinary data")


@pytest.mark.parametrize("part", ["native_functions", "relaxed_math"])
def test_a_part_of_native_math_still_shows_an_n_minus_1_variance(part):
    api.assert_correct("mvn:input=8x768", unbiased, arithmetic="native_math")
    told("mvn:input=8x768", unbiased, arithmetic=part)


def test_the_patterns_that_a_declaration_leaves_uninformative_are_reported(caplog):
    api.assert_correct("mvn:input=8x64", others.one_pass, arithmetic="one_pass_variance")
    assert re.search("one_pass_variance, these patterns tell nothing: .*offset", caplog.text)


EIGHT_BIT = [
    QUANTISED,
    "fully_connected:input=1x1:outputs=1:dtype=u8:quant=tensor:calibration=yes:bias_dtype=i32",
    "convolution:input=1x3x3x3:filters=1:window=3:dtype=i8:out_dtype=u8:quant=channel",
    "gemm:input=1x2+2x1:dtype=i8",
    *(f"eltwise:input=1x1+1x1:dtype=i8:mode={mode}" for mode in ("sum", "sub", "prod", "max")),
    "pooling:input=1x1x2x2:mode=average:dtype=i8",
    "concatenation:input=1x1+1x1:dtype=i8",
    "reorder:input=1x1:out_dtype=i8:mean=feature",
]


@pytest.mark.parametrize("case", EIGHT_BIT)
def test_patterns_reach_both_8_bit_limits_at_every_seed(case):
    op = api.parse_case(case)
    least, most = op.out_dtype.limits
    for seed in range(20):
        inputs = dict(api.inputs(case, seed=seed))
        assert op.evaluate(inputs["lower_limit"])["output"].max() <= least
        assert op.evaluate(inputs["upper_limit"])["output"].min() >= most


def test_masks_do_not_excuse_other_numbers_in_a_softmax():
    case, logits = "softmax:input=8x64", np.zeros((8, 64))
    logits[:, -3:] = -np.inf
    for made, severity in ((7.0, "wrong"), (np.nan, "extreme")):
        outputs = {"output": np.full((8, 64), made)}
        assert api.judge(case, {"input": logits}, outputs).severity == severity


def test_finite_only_does_not_excuse_a_wrong_number_for_a_large_argument():
    def capped(input):
        return np.minimum(np.logaddexp(0, input), 100)

    assert told(ACTIVATION + "softplus", capped, arithmetic="finite_only").startswith("pattern")


def test_advice_on_a_large_case_holds_on_the_patterns_that_exploring_left_out():
    def careless(op, inputs):
        return np.nan_to_num(others.short_operands(11, **inputs))

    op = api.parse_case("gemm:input=300x300+300x300")
    found, _ = FunctionCheck(careless, seed=0, exploring=True).verdicts(op)
    assert len(found.verdicts) < len(op.patterns())
    assert set(found.grade.passes_with) == {"finite_only", "tf32_operands"}
