"""Attention's bound holds for every right algorithm, and its patterns show the wrong ones."""

import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from attention_models import Model, by_exp2, kept_in
from built_in import parse_case, random_case
from ml_dtypes import bfloat16
from other_arithmetic import cut
from tensor_core_model import tensor_core_product

from clverify.harness.verdict.elements import Rounded, judge
from clverify.harness.verdict.judging import judgement
from clverify.reference.bounds.arithmetic import Arithmetic
from clverify.reference.errors import InputError

F16, BF16 = kept_in(np.float16), kept_in(bfloat16)
FORMS = [
    Model("plain"),
    Model("online", exp=by_exp2),
    Model("online", tile=3),
    Model("running", tile=5),
    Model("split", tile=7),
]
BUSY = (
    "attention:input=2x4x5x16+2x2x40x16+2x2x40x12:causal=last:window=30:lengths=yes:mask=added"
    ":softcap=30:sinks=yes"
)
PLAIN = "attention:input=1x2x9x32+1x1x50x32+1x1x50x32:dtype=f16:out_dtype=f32"
LONG = "attention:input=1x1x1x4+1x1x32768x4+1x1x32768x128"


def data(op, *, essential=False):
    chosen = (each for each in op.patterns() if each.essential or not essential)
    return ((each.name, op.generate(each, 0)) for each in chosen)


def verdicts(op, models, **options):
    """By pattern, one for each model."""
    return {
        name: judge(op, inputs, [model(op, inputs) for model in models])
        for name, inputs in data(op, **options)
    }


def failures(found):
    return [(name, each.failure) for name, some in found.items() for each in some if each.failure]


@pytest.mark.parametrize("seed", range(6))
def test_every_form_passes_random_cases(seed):
    op = random_case("attention", seed)
    found = verdicts(op, [replace(each, tile=each.tile + op.cache_size // 16) for each in FORMS])
    assert failures(found) == []
    assert found["normal"][0].informative


def off_by(share, function):
    return lambda values: (
        function(values) * (1 + np.float32(share) * np.sin(1e3 * values.clip(-9, 9)))
    )


def on_tensor_cores(rows, matrices):
    repeated = matrices.repeat(rows.shape[1] // matrices.shape[1], 1)
    return tensor_core_product(*(np.float64(F16(each)) for each in (rows, repeated))).astype("f4")


def flushed(values):
    return values * (abs(values) >= 2.0**-14)


@pytest.mark.parametrize(
    ("declared", "changes"),
    [
        ("f16_probabilities", {"probability": F16}),
        ("bf16_probabilities", {"probability": BF16}),
        ("f16_probabilities,flush_to_zero", {"probability": lambda p: flushed(F16(p))}),
        ("f16_steps", {"step": F16}),
        ("f16_steps,tensor_cores", {"step": F16, "times": on_tensor_cores}),
        ("bf16_steps", {"step": BF16}),
        ("f16_sums", {"sum": F16}),
        ("tf32_operands", {"operand": partial(cut, bits=11, rounds=False)}),
        ("bf16_operands", {"operand": partial(cut, bits=8, rounds=True)}),
        ("native_functions", {"exp": off_by(5e-4, np.exp), "tanh": off_by(5e-4, np.tanh)}),
    ],
)
def test_a_declaration_is_needed_and_enough(declared, changes):
    models = [replace(Model(form), **changes) for form in ("plain", "online", "split")]
    for op in map(parse_case, (BUSY, PLAIN)):
        found = verdicts(op.declaring(Arithmetic.parse(declared)), models)
        assert failures(found) == []
    assert failures(verdicts(op, models, essential=True))
    long = parse_case("attention:input=1x4x3x64+1x1x2000x64+1x1x2000x8:causal=last:mask=bool")
    needles = next(inputs for name, inputs in data(long) if name == "needles")
    assert judge(long.declaring(Arithmetic.parse(declared)), needles, [{}])[0].informative


@pytest.mark.parametrize("fault", ["multiplies garbage by zero", "divides 0 by 0"])
def test_finite_only_excuses_nan_from_what_is_hidden(fault):
    op, models = parse_case(BUSY.replace(":sinks=yes", "")), [Model(fault=fault)]
    assert failures(verdicts(op, models, essential=True))
    found = verdicts(op.declaring(Arithmetic.FINITE_ONLY), models)
    assert failures(found) == []
    assert found["normal"][0].informative


@pytest.mark.parametrize(
    ("kept", "name"), [(F16, "f16_probabilities"), (BF16, "bf16_probabilities")]
)
def test_short_probabilities_are_told_their_declaration(kept, name):
    op = parse_case(PLAIN.partition(":dtype")[0])
    inputs = op.generate(op.typical, 0)
    found = judgement(op, inputs, Model(probability=kept)(op, inputs))
    assert (found.severity, found.passes_with) == ("imprecise", (name,))


def on_other_case(**changes):
    def model(op, inputs):
        return Model()(replace(op, **{n: change(op) for n, change in changes.items()}), inputs)

    return model


def on_other_inputs(change):
    return lambda op, inputs: Model()(op, inputs | change(op, inputs))


def heads_in_turn(op, inputs):
    order = np.arange(op.heads) % op.cache_heads
    return {name: inputs[name][:, order] for name in ("input_1", "input_2")}


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(on_other_inputs(heads_in_turn), id="head h reads h % G"),
        pytest.param(
            on_other_case(ahead=lambda _: 1, window=lambda op: op.window + 1), id="a key too late"
        ),
        pytest.param(
            on_other_case(ahead=lambda _: -1, window=lambda op: op.window - 1), id="not its own key"
        ),
        pytest.param(on_other_case(causal=lambda _: "first"), id="aligned to the first"),
        pytest.param(on_other_case(window=lambda op: op.window + 1), id="window too long"),
        pytest.param(on_other_case(window=lambda op: op.window - 1), id="window too short"),
        pytest.param(on_other_case(softcap=lambda _: 0.0), id="no cap"),
        pytest.param(on_other_case(scale=lambda op: op.value_size**-0.5), id="scale by E"),
        pytest.param(on_other_inputs(lambda _, i: {"sinks": i["sinks"] - np.inf}), id="no sink"),
        pytest.param(on_other_inputs(lambda _, i: {"sinks": i["sinks"][::-1]}), id="other sinks"),
        pytest.param(on_other_inputs(lambda _, i: {"lengths": i["lengths"][:1]}), id="one length"),
        pytest.param(on_other_inputs(lambda _, i: {"mask": i["mask"][:, :, :1]}), id="mask row 0"),
        *(
            pytest.param(Model(fault=fault), id=fault)
            for fault in ("masks before the cap", "keeps the sums", "keeps the total")
        ),
    ],
)
def test_a_fault_fails_an_essential_pattern_even_in_bf16(model):
    op = parse_case(f"{BUSY}:dtype=bf16").declaring(Arithmetic.BF16_PROBABILITIES)
    assert failures(verdicts(op, [model], essential=True))


@pytest.mark.parametrize(
    ("fault", "pattern"),
    [("subtracts no maximum", "needles"), ("starts the maximum at 0", "shifted_down")],
)
def test_a_wrong_maximum_fails(fault, pattern):
    assert pattern in dict(failures(verdicts(parse_case(PLAIN), [Model(fault=fault)])))


def test_nan_that_is_lost_or_spreads_fails():
    op = parse_case(BUSY)
    inputs = dict(data(op))["special"]
    right = Model()(op, inputs)["output"]
    spread = np.where(np.isnan(right).any(1, keepdims=True), np.nan, right)
    results = [{"output": each} for each in (right, np.nan_to_num(right), spread)]
    assert [bool(each.failure) for each in judge(op, inputs, results)] == [False, True, True]


class LongRow:
    """One query's exact sums, from which the result of a fault at any key follows at once."""

    def __init__(self, op, inputs):
        ((*_, interval),) = op.expected(inputs)
        self._allowed, self._dtype = Rounded(interval, op.out_dtype, op), op.out_dtype.numpy
        query, keys, self.values = (np.float32(inputs[name][0, 0]) for name in op.input_tensors)
        self.weights = np.exp(np.float64(keys @ query[0]) * op.scale)[:, None]
        self._sums, self._total = self.weights.T @ self.values, self.weights.sum()

    def misses(self, keys, weights, values):
        """With each of those keys in turn given another weight and value."""
        sums = self._sums - self.weights[keys] * self.values[keys] + weights * values
        results = (sums / (self._total - self.weights[keys] + weights)).astype(self._dtype)
        return self._allowed.admits(np.float32(results))[0, 0].all(-1)


@pytest.mark.parametrize(
    ("dtype", "declared"),
    [("f16", ""), ("bf16", "bf16_probabilities")],
)
def test_one_wrong_key_among_32768_fails(dtype, declared):
    op = parse_case(f"{LONG}:dtype={dtype}").declaring(Arithmetic.parse(declared))
    coded = [each for each in op.patterns() if each.name.startswith(("level", "graded"))]
    assert all(each.essential for each in coded)
    rows = [LongRow(op, op.generate(each, 0)) for each in coded]
    random = np.random.default_rng(0)
    keys = np.concatenate([[0, 32767], random.integers(32768, size=1000)])
    distances = random.choice([-1, *2 ** np.arange(15)], 1002)
    if not declared:  # with it, one pair of keys in 500 looks alike
        distances[::2] = random.integers(1, 32768, 501)
    others = (keys + distances) % 32768
    faults = {
        "dropped": lambda row: (0, 0),
        "doubled": lambda row: (2 * row.weights[keys], row.values[keys]),
        "another's value": lambda row: (row.weights[keys], row.values[others]),
        "another in its place": lambda row: (row.weights[others], row.values[others]),
    }
    for name, fault in faults.items():
        missed = np.all([row.misses(keys, *fault(row)) for row in rows], 0)
        assert list(keys[missed]) == [], name
    if not declared:
        # One query tells 23 kinds of key apart.
        graded = rows[0]
        is_alike = (graded.weights[keys] == graded.weights[others])[:, 0]
        assert (graded.misses(keys, graded.weights[others], graded.values[keys]) == is_alike).all()
        assert not is_alike[abs(distances) < 23].any()
        assert is_alike.mean() < 0.1


def test_no_two_of_32768_keys_have_the_same_values_in_every_coded_pattern():
    op = parse_case(f"{LONG}:dtype=f16")
    coded = [each for each in op.patterns() if each.name.startswith(("level", "graded"))]
    bits = [op.generate(each, 0)["input_2"][0, 0].view(np.uint16) for each in coded]
    codes = np.stack([part for each in bits for part in (each.argmax(1), each.max(1))], 1)
    assert len(np.unique(codes, axis=0)) == 32768


def test_three_queries_tell_all_keys_apart_but_pairs():
    op = parse_case("attention:input=1x3x1x4+1x1x32768x4+1x1x32768x128:dtype=bf16")
    inputs = op.generate(next(each for each in op.patterns() if each.name == "graded"), 0)
    scores = np.float32(inputs["input_1"][0, 0]) @ np.float32(inputs["input"][0, :, 0]).T
    assert np.unique(scores, axis=0, return_counts=True)[1].max() == 2


def test_a_long_cache_passes_in_every_form_within_the_declared_memory():
    op = parse_case("attention:input=1x2x1x16+1x1x32768x16+1x1x32768x32:sinks=yes")
    models = [Model("plain"), *(Model(form, 300) for form in ("online", "running", "split"))]
    for name, inputs in data(op, essential=True):
        if not name.startswith("level_"):
            results = [model(op, inputs) for model in models]
            tracemalloc.start()
            found = judge(op, inputs, results)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert failures({name: found}) == []
            assert found[0].informative or name == "graded"
            assert peak < op.working_bytes


def test_level_data_is_informative_on_a_long_cache_of_narrow_values():
    op = parse_case("attention:input=1x1x2x2+1x1x70001x2+1x1x70001x2:causal=last:softcap=2.5")
    inputs = next(inputs for name, inputs in data(op) if name == "level")
    assert judge(op, inputs, [{}])[0].informative


def test_unit_normal_data_is_informative_at_4096_keys():
    op, random = (
        parse_case("attention:input=1x1x8x64+1x1x4096x64+1x1x4096x64"),
        np.random.default_rng(0),
    )
    inputs = {name: random.standard_normal(t.shape, "f4") for name, t in op.input_tensors.items()}
    assert judge(op, inputs, [{}])[0].informative


def test_a_steady_rise_passes_with_a_rescale_at_every_key():
    op = parse_case("attention:input=1x1x1x1+1x1x2000x1+1x1x2000x4")
    inputs = op.generate(op.typical, 0)
    inputs["input"][:], inputs["input_1"][0, 0, :, 0] = 1, np.arange(2000) / 1024
    inputs["input_2"][0, 0, :, 0] = np.arange(2000) < 1000

    def two_ulp_high(values):
        exact = np.exp(values)
        return np.where(values < 0, exact + 2 * np.spacing(exact), exact)

    (verdict,) = judge(op, inputs, [Model(tile=1, exp=two_ulp_high)(op, inputs)])
    assert (verdict.failure, verdict.informative) == (None, True)


def test_blocks_do_not_change_the_result(monkeypatch):
    op = parse_case(f"{BUSY}:mask_shape=2x4x5x40")
    inputs = op.generate(op.typical, 0)
    whole = op.evaluate(inputs)["output"]
    for rows in (2, 5, 10):
        monkeypatch.setattr(type(op), "_block_rows", rows)
        np.testing.assert_allclose(op.evaluate(inputs)["output"], whole, 1e-12, 1e-12)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("input=1x2x3x4+1x2x5x4", "is not queries, keys and values"),
        ("input=2x3x4+2x5x4+2x5x4:mask=bool", "is not queries, keys and values"),
        ("input=1x2x3x4+1x2x5x8+1x2x5x4", "queries and keys differ"),
        ("input=1x2x3x4+1x2x5x4+1x2x6x4", "keys and values differ"),
        ("input=1x3x3x4+1x2x5x4+1x2x5x4", "make H a multiple of G"),
        ("{}:window=3", "add causal=first or causal=last"),
        ("{}:causal=last:window=-1", "window=-1 is not possible"),
        ("{}:mask=bool:mask_shape=1x2x3x4", "does not broadcast to 1x2x3x5"),
        ("{}:mask_shape=1x1x3x5", "mask_shape needs a mask"),
        ("{}:mask=bool:mask_dtype=f16", "add mask=added"),
        ("{}:scale=0", "scale must be finite and above 0"),
        ("{}:softcap=-1", "softcap must be finite"),
        ("{}:dtype=i8", "attention has no dtype=i8"),
        ("{}:activation=relu", "takes no activation"),
    ],
)
def test_an_impossible_case_is_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        parse_case("attention:" + keys.format("input=1x2x3x4+1x2x5x4+1x2x5x4"))


def test_a_length_past_the_cache_is_refused():
    op = parse_case(BUSY)
    with pytest.raises(InputError, match="lengths holds 41; give values from 0 to the 40 keys"):
        op.evaluate(op.generate(op.typical, 0) | {"lengths": np.int32([3, 41])})
