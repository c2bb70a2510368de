"""The bounds and patterns of zero points and scales, against models of right and wrong kernels."""

import numpy as np
import pytest
import quantised_models
from built_in import parse_case

from clverify.harness import api
from clverify.harness.verdict.elements import judge
from clverify.reference.errors import InputError

LAYER = "convolution:input=2x300x9:filters=12:window=3:padding=1:affine=yes:dtype=u8"
SCALED = f"{LAYER}:weights_zero=channel:quant=channel:bias_dtype=i32:calibration=yes"
UNSIGNED = f"{SCALED}:weights_dtype=u8:out_dtype=i8"
EXACT = f"{LAYER}:bias=none:out_dtype=i32"
QUANTISE = "quantise:input=9x100:axis=f:block=32:zero_point=yes"
HALVES = "quantise:input=40x100:axis=f:zero_point=yes:dtype=f16:scale_dtype=f16:out_dtype=i8"
DEQUANTISE = "dequantise:input=9x100:axis=f:block=32:zero_point=yes:dtype=i8"
DYNAMIC = "dynamic_quantise:input=9x100"


def verdicts(case, way, arithmetic=""):
    """By pattern."""
    op = parse_case(case).declaring(api.Arithmetic.parse(arithmetic))
    found = {}
    for pattern in op.patterns():
        inputs = op.generate(pattern, 0)
        with np.errstate(all="ignore"):
            made = getattr(quantised_models, op.name)(op, way, **inputs)
        (found[pattern.name],) = judge(
            op, inputs, [made if op.name[:3] == "dyn" else {"output": made}]
        )
    return found


@pytest.mark.parametrize(
    ("case", "way", "arithmetic"),
    [
        *(
            (case, way, "")
            for case in (SCALED, UNSIGNED)
            for way in ("", "one multiplier", "reciprocal")
        ),
        (EXACT, "", ""),
        *((case, way, "") for case in (QUANTISE, HALVES, DYNAMIC) for way in ("", "reciprocal")),
        (f"{QUANTISE}:out_dtype=i16", "reciprocal", ""),
        (HALVES, "in the scale's type", ""),
        (f"{QUANTISE}:scale_dtype=bf16", "in the scale's type", ""),
        (HALVES, "f16 reciprocal", "f16_steps"),
        (DEQUANTISE, "", ""),
    ],
)
def test_right_algorithms_pass(case, way, arithmetic):
    found = verdicts(case, way, arithmetic)
    assert {name: each.failure for name, each in found.items() if each.failure} == {}
    assert found["normal"].informative


@pytest.mark.parametrize(
    ("case", "fault", "pattern"),
    [
        (SCALED, "no input zero", "signs"),
        (SCALED, "no weights zero", "signs"),
        (SCALED, "first weights zero", "signs"),
        (SCALED, "padding is 0", "signs"),
        (EXACT, "padding is 0", "signs"),
        (SCALED, "ties away", "ties"),
        (UNSIGNED, "ties away", "ties"),
        (SCALED, "zero before rounding", "ties"),
        (SCALED, "signed input", "sparse_inputs"),
        (UNSIGNED, "signed weights", "sparse_weights"),
        (EXACT, "16-bit correction", "corrections"),
        (f"{LAYER}:quant=tensor:bias=none", "16-bit correction", "corrections"),
        (EXACT, "float correction", "corrections"),
        (EXACT, "through floats", "large_sums"),
        (SCALED, "8-bit differences", "large_sums"),
        (SCALED, "zero after saturating", "lower_limit"),
        (UNSIGNED, "symmetric clamp", "lower_limit"),
        (QUANTISE, "even blocks", "normal"),
        (QUANTISE, "ties away", "ties"),
        (HALVES, "ties away", "ties"),
        (QUANTISE, "zero before rounding", "ties"),
        (QUANTISE, "floor of a half more", "beside_ties"),
        (QUANTISE, "in f16", "beside_ties"),
        (QUANTISE, "zero after saturating", "limits"),
        (HALVES, "symmetric clamp", "limits"),
        (QUANTISE, "through int", "huge"),
        (DEQUANTISE, "even blocks", "beside_zero"),
        (DEQUANTISE, "two products", "beside_zero"),
        (DEQUANTISE, "own type", "limits"),
        (DYNAMIC, "last left out", "ends"),
        (DYNAMIC, "range without 0", "positive"),
        (DYNAMIC, "range without 0", "negative"),
        (DYNAMIC, "empty range", "zeros"),
        (DYNAMIC, "epsilon", "tiny"),
        (DYNAMIC, "256", "normal"),
    ],
)
def test_a_fault_fails_on_the_pattern_that_is_meant_for_it(case, fault, pattern):
    assert verdicts(case, fault)[pattern].failure


@pytest.mark.parametrize(("arithmetic", "status"), [("", "fail"), ("native_divide", "pass")])
def test_a_tie_has_one_answer_unless_division_is_declared_rough(arithmetic, status):
    inputs = {"input": [[1.25, 1.75]], "scale": [0.5], "zero_point": [3]}
    case = "quantise:input=1x2:zero_point=yes"
    assert api.judge(case, inputs, {"output": [[5, 7]]}, arithmetic=arithmetic).status == "pass"
    assert api.judge(case, inputs, {"output": [[6, 6]]}, arithmetic=arithmetic).status == status


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("fully_connected:input=2x3:outputs=4:affine=yes", "for 8-bit inputs"),
        ("fully_connected:input=2x3:outputs=4:dtype=u8:weights_zero=tensor", "need affine=yes"),
        ("fully_connected:input=2x3:outputs=4:dtype=u8:bias=none:out_dtype=i32", "use affine=yes"),
        (f"{LAYER}:out_dtype=i32", "no bias in floats"),
        (f"{EXACT}:activation=relu", "nor an activation"),
        (f"{SCALED}:out_dtype=f32", "only an 8-bit output has a scale"),
        ("gemm:input=2x3+3x4:dtype=u8:quant=tensor", "add affine=yes"),
        ("gemm:input=2x3+3x4:dtype=u8:affine=yes:bias_dtype=i32", "give its shape"),
        ("gemm:input=2x3+3x4:dtype=u8:affine=yes:out_dtype=i32:alpha=2", "no alpha"),
        ("quantise:input=2x3:axis=x", "has no axis x"),
        ("quantise:input=2x3:block=2", "needs an axis"),
        ("dequantise:input=2x3:dtype=i32:zero_point=yes", "has no zero point"),
        ("dynamic_quantise:input=2x3:activation=relu", "takes no activation"),
        ("quantize:input=2x3", "did you mean 'quantise'"),
        ("dequantize:input=2x3", "did you mean 'dequantise'"),
    ],
)
def test_bad_cases_are_refused_with_their_cause(case, cause):
    with pytest.raises(InputError, match=cause):
        parse_case(case)
