"""`inputs` and `judge`, on implementations written in NumPy. No driver is used."""

import numpy as np
import pytest
from running import NO_DRIVER, clverify

from clverify.harness import api

FC = "fully_connected:input=8x3000:outputs=5"


def product(input, weights, bias):
    return input @ weights.T + bias


def f16_product(input, weights, bias):
    terms = input.astype("f2")[:, None] * weights.astype("f2")
    return np.cumsum(terms, -1, "f2")[..., -1] + bias.astype("f2")


def flushing_product(**arrays):
    def flushed(values):
        return np.where(abs(values) < 2.0**-14, 0, values).astype("f4")

    return flushed(product(**{name: flushed(values) for name, values in arrays.items()}))


def rough_softmax(input):
    """Its exponential has 12 good bits, as a `half_exp` may."""
    powers = np.exp(input - input.max(1, keepdims=True))
    powers = (powers.view("u4") & 0xFFFFF800).view("f4")
    return powers / powers.sum(1, keepdims=True)


def statuses(case, compute, arithmetic=()):
    with np.errstate(all="ignore"):
        return {
            name: api.judge(case, given, {"output": compute(**given)}, arithmetic=arithmetic).status
            for name, given in api.inputs(case, arithmetic=arithmetic)
        }


def test_a_right_implementation_passes_every_pattern():
    results = statuses(FC, product)
    assert "fail" not in results.values()
    assert results["signs"] == results["normal"] == "pass"


def test_exact_data_is_recognised_from_its_values():
    case, random = "fully_connected:input=1x100000:outputs=1:bias=none", np.random.default_rng(0)
    data, weights = random.integers(1, 4, (2, 1, 100000))

    def judged(scale, lost):
        arrays = {"input": np.float32(data * scale), "weights": weights}
        return api.judge(
            case, arrays, {"output": (arrays["input"].astype(float) @ weights.T) - lost}
        )

    assert judged(1, 0).status == "pass"
    assert "bound 0 (exact)" in judged(1, 1).message
    assert judged(1.1, 1).status == "pass", "on other data, one term lies within the worst case"


@pytest.mark.parametrize(
    ("case", "compute", "name"),
    [
        (f"{FC}:dtype=f16", f16_product, "f16_sums"),
        (f"{FC}:dtype=f16", flushing_product, "flush_to_zero"),
        ("softmax:input=6x50", rough_softmax, "native_math"),
    ],
)
def test_other_arithmetic_passes_only_if_it_is_declared(case, compute, name):
    assert "fail" in statuses(case, compute).values()
    declared = statuses(case, compute, name).values()
    assert "fail" not in declared
    assert "pass" in declared


@pytest.mark.parametrize("terms", [900, 25088])
def test_a_declaration_does_not_excuse_a_dropped_term(terms):
    def drops_one(input, weights, bias):
        return f16_product(input[:, :-1], weights[:, :-1], bias)

    everything = "f16_sums,native_math,flush_to_zero,unordered"
    assert (
        statuses(f"fully_connected:input=1x{terms}:outputs=2", drops_one, everything)["signs"]
        == "fail"
    )


def test_native_math_does_not_excuse_a_negative_exponential():
    case = "activation:input=4x100:activation=exp"
    assert "fail" not in statuses(case, lambda input: np.exp(input) * 1.001, "native_math").values()
    assert statuses(case, lambda input: np.exp(input) - 0.001, "native_math")["normal"] == "fail"


def softmax(input):
    powers = np.exp(input - input.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def normalised(input):
    return (input - input.mean(0)) / np.sqrt(input.var(0) + np.float32(1e-5))


def wide_product(**arrays):
    return product(**{name: values.astype("f4") for name, values in arrays.items()})


@pytest.mark.parametrize(
    ("case", "compute", "pattern"),
    [
        (
            f"{FC}:dtype=f16",
            lambda **given: wide_product(**given).clip(-65504, 65504),
            "overflowing",
        ),
        (f"{FC}:activation=relu", lambda **given: np.fmax(product(**given), 0), "special"),
        (
            "batch_norm:input=49x8:activation=relu",
            lambda input: np.fmax(normalised(input), 0),
            "special",
        ),
        ("softmax:input=1x100", lambda input: np.nan_to_num(softmax(input)), "special"),
        ("softmax:input=2x100", lambda input: softmax(np.minimum(input, 3e38)), "special"),
    ],
)
def test_the_rules_for_nan_and_overflow_are_put_to_the_test(case, compute, pattern):
    assert statuses(case, compute)[pattern] == "fail"


def test_a_failure_mentions_inputs_that_were_rounded_or_not_read():
    given = {"input": [[0.1]], "weights": [[1]], "bias": [1]}
    result = api.judge("fully_connected:input=1x1:outputs=1:bias=none", given, {"output": [[1.1]]})
    assert result.message.splitlines()[-2:] == [
        "note: input was rounded from float64 to f32",
        "note: this case does not read bias",
    ]


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: api.judge({"input": [[1, 2]]}, {}, {}), "must be a case"),
        (lambda: api.judge("softmax:input=2x2", {"input": [[1, 2], [3]]}, {}), "cannot read input"),
        (lambda: api.judge("softmax:input=1x2", {0: [[1, 2]]}, {}), "lacks input"),
        (lambda: api.inputs(FC, arithmetic="f16_sum"), "f16_sums"),
        (lambda: api.inputs(FC, seed=-1), "seed=-1"),
        (lambda: api.inputs("softmax:input=1000000x1000000"), "choose a smaller one"),
        (lambda: api.judge("softmax:input=1x2", [[1, 2]], {}), "must map names to arrays"),
        (lambda: api.judge("softmax:input=1x2", {"input": [[1, 2]]}, {"y": 0}), "lacks output"),
        (lambda: api.judge("softmax:input=1x2", {"input": [[1]]}, {"output": [[1]]}), "1x2"),
    ],
)
def test_bad_input_names_its_cause(call, advice):
    with pytest.raises(api.InputError, match=advice):
        call()


def test_the_commands_need_no_driver(tmp_path):
    folder, result = tmp_path / "new folder", tmp_path / "y.npz"
    done = clverify(
        "inputs", FC, "--out", folder, "--pattern=signs", "--pattern=normal", **NO_DRIVER
    )
    assert done.stdout.splitlines() == [str(folder / "signs.npz"), str(folder / "normal.npz")]

    def judged(given, output):
        np.savez(result, output=output)
        return clverify("judge", FC, "--inputs", given, "--outputs", result, **NO_DRIVER)

    with np.load(folder / "signs.npz") as arrays:
        output = product(**arrays)
        np.savez(zeros := tmp_path / "zeros.npz", **{k: 0 * v for k, v in arrays.items()})
    right = judged(folder / "signs.npz", output)
    assert (right.returncode, right.stdout) == (0, f"pass {FC}, error/bound 0\n")
    output[:, -1] += 1
    wrong = judged(folder / "signs.npz", output)
    assert wrong.returncode == 1
    assert "wrong at 8 of 40 elements, only the last feature" in wrong.stdout
    empty = judged(zeros, 0 * output)
    assert (empty.returncode, empty.stdout.split()[0]) == (4, "INCONCLUSIVE")


def test_inputs_replaces_no_file_unasked(tmp_path):
    (mine := tmp_path / "normal.npz").write_text("mine")
    done = clverify("inputs", FC, "--out", tmp_path)
    assert done.returncode == 2
    assert "--overwrite" in done.stderr
    assert (mine.read_text(), list(tmp_path.iterdir())) == ("mine", [mine])
