"""The gemm bound against the places where an implementation may apply alpha, simulated in f32."""

import numpy as np
import pytest

from clverify.harness import api

f32 = np.float32


def flushed(values):
    return np.where(abs(values) < 2.0**-126, f32(0), values)


def summed(terms):
    return np.cumsum(flushed(terms), axis=1, dtype=f32)[:, -1]


def on_the_sum(alpha, a, b):
    return alpha * summed(a * b)


def on_each_term(alpha, a, b):
    return summed(alpha * (a * b))


def on_a(alpha, a, b):
    return summed(flushed(alpha * a) * b)


def on_b(alpha, a, b):
    return summed(a * flushed(alpha * b))


def loses_a_term(alpha, a, b):
    return on_the_sum(alpha, a[:, 1:], b[1:])


def check(method, alpha, beta):
    def gemm(input, input_1, bias):
        with np.errstate(all="ignore"):
            return method(f32(alpha), input[:, :, None], input_1) + f32(beta) * bias

    api.assert_correct(f"gemm:input=9x40+40x7+9x7:alpha={alpha}:beta={beta}", gemm)


FACTORS = [(0.3, 2), (1e30, 1), (2.0**110, 2.0**100), (1e-30, 1e-30), (2.0**-120, 2.0**-120)]


@pytest.mark.parametrize("method", [on_the_sum, on_each_term, on_a, on_b])
@pytest.mark.parametrize(("alpha", "beta"), [*FACTORS, (1e30, 1e36)])
def test_alpha_may_be_applied_anywhere(method, alpha, beta):
    check(method, alpha, beta)


@pytest.mark.parametrize(("alpha", "beta"), FACTORS)
def test_a_lost_term_fails_with_any_alpha(alpha, beta):
    with pytest.raises(AssertionError, match="is wrong at"):
        check(loses_a_term, alpha, beta)


@pytest.mark.parametrize(("alpha", "a", "b"), [(100, 100, -120), (-100, -100, 120)])
def test_a_scaled_operand_may_leave_the_range_of_f32(alpha, a, b):
    inputs = {"input": f32([[2.0**a, 0]]), "input_1": f32([[2.0**b], [1]])}
    with np.errstate(all="ignore"):
        output = on_a(f32(2.0**alpha), inputs["input"][:, :, None], inputs["input_1"])
    verdict = api.judge(f"gemm:input=1x2+2x1:alpha={2.0**alpha}", inputs, {"output": output})
    assert verdict.status is api.Status.INCONCLUSIVE


@pytest.mark.parametrize(("factor", "fails"), [(2.0**-130, False), (2.0**-126, True)])
def test_infinity_may_become_nan_only_beside_a_denormal(factor, fails):
    inputs = {"input": f32([[np.inf, 2.0**-130]]), "input_1": f32([[factor], [1]])}
    verdict = api.judge("gemm:input=1x2+2x1", inputs, {"output": f32([[np.nan]])})
    assert (verdict.status is api.Status.FAIL) == fails
