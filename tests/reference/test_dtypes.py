import ml_dtypes
import numpy as np
import pytest
from built_in import random_case

from clverify.harness.verdict.elements import judge
from clverify.reference.bounds.interval import round_to
from clverify.reference.ops.catalogue import OPS
from clverify.reference.tensors.dtypes import DType


@pytest.mark.parametrize("dtype", [each for each in DType if each is not DType.BOOL])
def test_a_row_gives_numpys_limits(dtype):
    theirs = (ml_dtypes.finfo if dtype.is_float else np.iinfo)(dtype.numpy)
    limits = (int(np.array(each).item()) for each in (theirs.min, theirs.max))
    assert (dtype.bits, *dtype.limits) == (theirs.bits, *limits)
    if dtype.is_float:
        ours = (dtype.epsilon, dtype.smallest_normal, dtype.smallest_positive)
        assert ours == (theirs.eps, theirs.smallest_normal, theirs.smallest_subnormal)


@pytest.mark.parametrize("dtype", [each for each in DType if each.numpy.kind in "iu"])
def test_rounding_to_an_integer_saturates_at_its_own_limits(dtype):
    least, most = dtype.limits
    floats = np.array([-np.inf, -1e30, np.nan, 2.5, float(most), 1e30, np.inf])
    with np.errstate(invalid="ignore"):
        assert round_to(floats, dtype).tolist() == [least, least, 0, 3, most, most, most]
    wide = [-(2**63), 2**62 + 1]
    assert round_to(np.array(wide), dtype).tolist() == [min(most, max(least, n)) for n in wide]


def test_any_value_but_zero_is_true():
    assert round_to(np.array([0, -0.0, 0.1, -2, np.nan]), DType.BOOL).tolist() == [0, 0, 1, 1, 1]


@pytest.mark.parametrize("name", OPS)
def test_the_reference_passes_its_own_verdict_in_bf16(name):
    """NumPy 1 refuses mixtures of bf16 and Python's numbers that NumPy 2 takes."""
    drawn = (random_case(name, seed) for seed in range(200))
    op = next(each for each in drawn if "bf16" in each.id and each.flops < 100_000)
    for pattern in op.patterns():
        inputs = op.generate(pattern, 0)
        outputs = {n: np.zeros(t.shape, t.dtype.numpy) for n, t in op.output_tensors.items()}
        for output, region, interval in op.expected(inputs):
            with np.errstate(all="ignore"):
                outputs[output][region] = round_to(interval.value, op.tensors[output].dtype)
        (verdict,) = judge(op, inputs, [outputs])
        assert verdict.failure is None, f"{op.id}, {pattern.name}"
