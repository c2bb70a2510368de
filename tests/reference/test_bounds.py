import tracemalloc

import numpy as np
import pytest
from built_in import parse_case

from clverify.harness.verdict.elements import judge
from clverify.reference.bounds.interval import Interval, grid_step, round_to
from clverify.reference.tensors.dtypes import DType


def widths(case, pattern):
    op = parse_case(case)
    inputs = op.generate(next(p for p in op.patterns() if p.name == pattern), 0)
    return np.concatenate([(e.interval.high - e.interval.low).ravel() for e in op.expected(inputs)])


@pytest.mark.parametrize("pattern", ["signs", "integers", "long_inputs", "long_weights"])
@pytest.mark.parametrize(
    "case",
    [
        "fully_connected:input=3x100000:outputs=4",
        "fully_connected:input=3x1:outputs=4",
        "fully_connected_grad_input:input=2x3x4:outputs=5000:dtype=f16",
        "convolution:input=1x512x4x4:filters=3:window=3:padding=1:bias=output",
    ],
)
def test_exact_patterns_allow_one_value(case, pattern):
    assert not widths(case, pattern).any()


@pytest.mark.parametrize("pattern", ["signs", "ties", "sparse"])
def test_power_of_two_factors_allow_one_value(pattern):
    case = "fully_connected:input=9x700:outputs=8:dtype=u8:quant=channel:calibration=yes"
    assert not widths(case, pattern).any()


def test_dot_product_bound_is_the_documented_formula():
    op = parse_case("fully_connected:input=1x2:outputs=1")
    inputs = {"input": [[0.1, 0.7]], "weights": [[0.3, -0.9]], "bias": [0.2]}
    ((*_, interval),) = op.expected({name: np.float32(v) for name, v in inputs.items()})
    bound = (3 * 2 + 8) * 2.0**-24 * (0.86 + 0.4) / 2
    assert (interval.high - interval.value).item() == pytest.approx(bound, rel=1e-5)


def test_balanced_data_keeps_batch_norm_tight_at_a_million_values():
    case = "batch_norm:input=16x1x256x256"
    assert widths(case, "balanced").max() < 1e-4 < 0.1 < widths(case, "normal").max()


def test_level_data_keeps_softmax_tight_at_three_million_classes():
    assert widths("softmax:input=1x3000000", "level").max() < 1e-10


@pytest.mark.parametrize(
    ("values", "step"),
    [([0, 0], np.inf), ([4, -12, 0], 4), ([1, 0.375], 0.125), ([1, 1e-40], 0), ([1, np.nan], 0)],
)
def test_grid_step(values, step):
    with np.errstate(invalid="ignore"):
        assert grid_step(np.array(values, np.float32)) == step


def test_integer_rounding():
    values = np.array([0.5, -0.5, 2.5, 0.49999999999999994, -4.99, 300, -np.inf, np.nan])
    with np.errstate(invalid="ignore"):
        assert round_to(values, DType.I8).tolist() == [1, -1, 3, 0, -5, 127, -128, 0]
        assert round_to(values, DType.U8, truncate=True).tolist() == [0, 0, 2, 0, 0, 255, 0, 0]


def test_a_huge_case_samples_its_first_and_last_parts_and_one_in_31():
    huge, large = (parse_case(f"reorder:input=2x{n}") for n in (2**30 + 1, 2**30))
    assert list(huge.sampled(range(70))) == [0, 31, 62, 69]
    assert list(huge.sampled(range(63))) == [0, 31, 62]
    assert list(large.sampled(range(70))) == list(range(70))


def test_data_follows_the_seed_and_not_the_layout():
    def data(case, seed):
        op = parse_case(case)
        return op.generate(op.patterns()[-1], seed)["input"]

    first = data("softmax:input=2x3x4x5", 1)
    assert (first == data("softmax:input=2x3x4x5:layout=yxfb:in_pad=1", 1)).all()
    assert (first != data("softmax:input=2x3x4x5", 2)).all()


@pytest.mark.parametrize(
    "case",
    [
        # Unrolled whole, these patches would take 460 MB.
        "convolution:input=8x64x112x112:filters=4:window=3:padding=1:dtype=f16",
        "fully_connected:input=2x4096:outputs=4096:dtype=i8",
        "softmax:input=4x1000000:axis=all",
        "batch_norm:input=64x1x256x256",
        "pooling:input=1x2x1000x1000:mode=average",
        "gemm:input=16x256x512+16x512x256",
    ],
)
def test_reference_and_verdict_stay_within_their_declared_memory(case):
    op = parse_case(case)
    outputs = {name: np.zeros(t.shape, t.dtype.numpy) for name, t in op.output_tensors.items()}
    tracemalloc.start()
    inputs = op.generate(op.patterns()[0], 0)
    judge(op, inputs, [outputs])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak <= op.working_bytes + sum(values.nbytes for values in inputs.values())


def test_a_denormal_times_infinity_may_be_infinite_or_nan():
    with np.errstate(invalid="ignore"):
        product = Interval.exactly(np.array([1e-40])).flushable().times(np.array([np.inf]))
    assert (product.low, product.high, product.may_be_nan) == (np.inf, np.inf, True)


def test_rounding_to_f16_is_numpys():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float64)
    steps = np.sort(halves[np.isfinite(halves)])
    middles = (steps[1:] + steps[:-1]) / 2
    beside = (np.nextafter(middles, end) for end in (-np.inf, np.inf))
    values = np.concatenate([halves, middles, *beside, [65519.99, 65520, -65520, 1e300, 1e-300]])
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(round_to(values, DType.F16), values.astype(np.float16))
