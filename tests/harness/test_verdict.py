import numpy as np
import pytest
from built_in import parse_case

from clverify.harness.verdict.elements import UNBOUNDED_RATIO, judge


def verdict_on(case, values, outputs, **options):
    op = parse_case(case)
    inputs = {"input": np.array(values, op.dtype.numpy).reshape(op.input)}
    result = np.array(outputs, op.out_dtype.numpy).reshape(op.output_shape)
    return judge(op, inputs, [{"output": result}], **options)[0]


@pytest.mark.parametrize(
    ("keys", "value", "right", "wrong"),
    [
        ("", 1.0, 1.0, np.nextafter(np.float32(1), 2)),
        ("", 1.0, 1.0, np.nan),
        ("", 0.0, -0.0, 1e-45),
        ("", np.nan, np.nan, 0),
        ("", np.inf, np.inf, -np.inf),
        ("", 1e-40, 0, -1e-40),
        ("dtype=f16", 6e-8, 6e-8, 0),
        ("out_dtype=f16", 2049, 2048, 2050),
        ("out_dtype=f16", 65520, np.inf, 65504),
        ("out_dtype=i8", -4.99, -4, -5),
        ("out_dtype=u8", 256, 255, 0),
        ("out_dtype=i8", np.nan, 0, 1),
        ("activation=sqrt", -1, np.nan, 0),
        ("activation=exp", 1, np.nextafter(np.float32(np.e), 3), np.e * (1 + 1e-6)),
    ],
)
def test_one_element(keys, value, right, wrong):
    case = f"reorder:input=1x1:{keys}"
    passed, failed = verdict_on(case, [value], [right]), verdict_on(case, [value], [wrong])
    assert passed.failure is None
    assert failed.failure
    assert 0 <= passed.error_ratio <= 1 < failed.error_ratio <= UNBOUNDED_RATIO


def test_error_ratio_is_the_share_of_the_bound():
    # Each of two equal classes is 0.5, within 24 roundings.
    step = 2.0**-24
    verdict = verdict_on("softmax:input=1x2", [1, 1], [0.5 + 6 * step, 0.5])
    assert verdict.error_ratio == pytest.approx(5.5 / 12, rel=1e-3)


def test_failure_names_the_first_elements_and_where_they_all_lie():
    values = np.ones((3, 70000))
    outputs = values.copy()
    outputs[1:, [5, 69999]] = 3
    assert verdict_on("reorder:input=3x70000", values, outputs).failure.splitlines() == [
        "output is wrong at 4 of 210000 elements, "
        "only batch items 1 and up, only features 5 and 69999",
        "  at b=1 f=5: got 3, expected 1, bound 0 (exact)",
        "  at b=1 f=69999: got 3, expected 1, bound 0 (exact)",
        "  at b=2 f=5: got 3, expected 1, bound 0 (exact)",
    ]


@pytest.mark.parametrize(
    ("place", "words"),
    [
        (np.s_[:, 16:], ", only features 16 and up"),
        (np.s_[..., -1], ", only the last column"),
        (np.s_[0, :, 2:4], ", only the first batch item, only rows 2 to 3"),
        (np.s_[:, 3::4], ", only features 3 to 19 in steps of 4"),
        (np.s_[:, 7, [0, -1]], ", only feature 7, only the first and last row"),
        (
            np.s_[:, :, np.pad(np.zeros((3, 4), bool), 1, constant_values=1)],
            ", only along the border",
        ),
        (np.s_[:], ""),
    ],
)
def test_a_failure_says_where_the_elements_cluster(place, words):
    values = np.ones((2, 20, 5, 6))
    outputs = values.copy()
    outputs[place] = 3
    failure = verdict_on("reorder:input=2x20x5x6", values, outputs).failure
    assert failure.splitlines()[0].partition(" of 1200 elements")[2] == words


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (np.nan, "; all NaN"),
        (0, "; all zero"),
        (np.inf, "; all infinite"),
        (1 + 2**-10, "; all one f16 step off, as from another rounding"),
    ],
)
def test_a_failure_says_what_the_wrong_values_share(wrong, words):
    failure = verdict_on("reorder:input=1x2:dtype=f16", [1, 1], [wrong, wrong]).failure
    assert failure.splitlines()[0] == f"output is wrong at 2 of 2 elements{words}"


def test_the_fill_value_reads_as_never_written():
    case = "reorder:input=1x2:dtype=u8"
    assert "never written" in verdict_on(case, [1, 2], [1, 255], fill_byte=255).failure
    assert "never written" not in verdict_on(case, [1, 2], [1, 254], fill_byte=255).failure


@pytest.mark.parametrize(
    ("keys", "values", "outputs", "informative"),
    [
        ("", [1, 2], [1, 2], True),
        ("activation=relu", [-1, -2], [0, 0], False),
        ("out_dtype=i8", [500, -500], [127, -128], False),
        ("activation=clamp@2@3", [0, 9], [2, 3], False),
        ("activation=log", [-1, 0], [np.nan, -np.inf], False),
    ],
)
def test_zero_or_saturated_results_are_not_informative(keys, values, outputs, informative):
    verdict = verdict_on(f"reorder:input=1x2:{keys}", values, outputs)
    assert (verdict.failure, verdict.informative) == (None, informative)


def test_a_bound_that_allows_anything_is_not_informative():
    values = np.random.default_rng(0).normal(1e4, 1, 200_000)
    verdict = verdict_on("batch_norm:input=200000x1", values, np.zeros_like(values))
    assert (verdict.failure, verdict.informative) == (None, False)


@pytest.mark.parametrize(
    ("case", "values"),
    [
        ("softmax:input=1x2", [-np.inf, -np.inf]),
        ("batch_norm:input=3x1:epsilon=0", [0.1, 0.1, 0.1]),
        ("batch_norm:input=3x1:epsilon=0", [-1e-25, 0, 1e-25]),
        ("batch_norm:input=3x1", [1e20, 2e20, 3e20]),
    ],
)
@pytest.mark.parametrize("output", [0, np.nan])
def test_where_f32_has_no_answer_any_is_allowed_and_none_counts(case, values, output):
    verdict = verdict_on(case, values, [output] * len(values))
    assert (verdict.failure, verdict.informative) == (None, False)


@pytest.mark.parametrize(("finite", "may_be_nan"), [(-1, False), (-3e38, True)])
def test_an_infinite_sum_may_be_nan_only_if_its_finite_terms_overflow(finite, may_be_nan):
    op = parse_case("fully_connected:input=1x3:outputs=1:bias=none")
    inputs = {"input": np.float32([[finite, finite, np.inf]]), "weights": np.ones((1, 3), "f4")}
    infinite, nan = judge(op, inputs, [{"output": np.float32([[y]])} for y in (np.inf, np.nan)])
    assert (infinite.failure, nan.failure is None) == (None, may_be_nan)
