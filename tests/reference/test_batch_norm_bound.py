"""The batch norm patterns against ways of computing statistics, simulated in f32."""

import numpy as np
import pytest
from batch_norm_models import drops_the_last, normalised, one_pass, two_pass, unbiased, welford
from built_in import parse_case

from clverify.harness import api
from clverify.harness.cases.effort import is_large
from clverify.harness.verdict.elements import judge

# A shape, and the lanes that share a feature. The last has ResNet-50's longest sums at batch 256.
SMALL = [("7x3", 1), ("4x3x8x8", 16), ("4x2x32x32", 1), ("32x2x28x28", 256)]
NETWORK = ("256x1x112x112", 1024)


def failing_patterns(shape, lanes, model, *, interleaved=True, dtype="f32"):
    op = parse_case(f"batch_norm:input={shape}:dtype={dtype}")
    failing = set()
    for pattern in (p for p in op.patterns() if p.essential or not is_large(op)):
        inputs = op.generate(pattern, 0)
        output = normalised(op, inputs["input"], model, lanes, interleaved=interleaved)
        if judge(op, inputs, [{"output": output}])[0].failure:
            failing.add(pattern.name)
    return failing


@pytest.mark.parametrize("model", [two_pass, welford])
@pytest.mark.parametrize("interleaved", [True, False])
@pytest.mark.parametrize("dtype", ["f32", "f16"])
@pytest.mark.parametrize(("shape", "lanes"), SMALL)
def test_right_methods_pass(shape, lanes, dtype, interleaved, model):
    assert failing_patterns(shape, lanes, model, interleaved=interleaved, dtype=dtype) == set()


@pytest.mark.parametrize(("model", "pattern"), [(one_pass, "plateau"), (drops_the_last, "steps")])
@pytest.mark.parametrize(("shape", "lanes"), [*SMALL, NETWORK])
def test_wrong_methods_fail_at_any_size(shape, lanes, model, pattern):
    assert pattern in failing_patterns(shape, lanes, model)


@pytest.mark.parametrize(("shape", "lanes"), SMALL)
def test_an_unbiased_variance_fails_up_to_25088_values(shape, lanes):
    assert "balanced" in failing_patterns(shape, lanes, unbiased)


@pytest.mark.parametrize("count", [768, 4096, 12289, 16384])
@pytest.mark.parametrize(
    ("case", "axes"),
    [
        ("mvn:input=4x{}:dtype=f16", 1),
        ("mvn:input=4x{}:out_dtype=f16", 1),
        ("batch_norm:input={}x4:dtype=f16", 0),
    ],
)
def test_an_unbiased_variance_shows_through_an_f16_output(case, axes, count):
    def norm(values, ddof):
        x = values.astype(np.float64)
        variance = x.var(axes, ddof=ddof, keepdims=True)
        return ((x - x.mean(axes, keepdims=True)) / np.sqrt(variance + 1e-5)).astype(np.float16)

    api.assert_correct(case.format(count), lambda input: norm(input, 0))
    with pytest.raises(AssertionError, match="is wrong at"):
        api.assert_correct(case.format(count), lambda input: norm(input, 1))
