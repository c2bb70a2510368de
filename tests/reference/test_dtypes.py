import ml_dtypes
import numpy as np
import pytest

from clverify.reference.bounds.interval import round_to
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
