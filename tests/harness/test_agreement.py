"""How far two right results of a captured launch may lie apart, and how witnesses are counted."""

from dataclasses import replace

import numpy as np
import pytest
from recorded import RECORDED

from clverify.device.plan import Launch, Plan, Program
from clverify.harness.verdict.agreement.contents import NUDGES, nudged
from clverify.harness.verdict.agreement.freedom import Freedom
from clverify.harness.verdict.agreement.tolerance import Results, Tolerance
from clverify.harness.verdict.agreement.voting import Origin, Witness, vote


def freedom(body, options="", local_size=(1,), parameters="global int* x"):
    program = Program(f"kernel void k({parameters}) {{ {body} }}", (options,))
    plan = Plan("k", (program,), (), (Launch(0, "k", (1,), local_size, (), False),))
    return Freedom.of(plan, RECORDED["intel_cpu"])


ROUNDS = freedom("double y;")


def summed(order, dtype):
    return lambda x: x.reshape(-1, 200)[:, ::order].cumsum(1, dtype)[:, -1].astype(x.dtype)


def softmax(precision):
    def compute(x):
        powers = np.exp(x.reshape(-1, 50).astype(precision) * precision(3.3))
        return (powers / powers.sum(1, keepdims=True)).astype(x.dtype).ravel()

    return compute


def quantised(precision):
    return lambda x: np.rint(np.tanh(x.astype(precision)) * 30000).astype(np.int16)


def tolerance_of(compute, x, declared):
    def run(data):
        return np.ascontiguousarray(compute(data.view(x.dtype))).view(np.uint8)

    data, here = x.view(np.uint8), run(x.view(np.uint8))
    moved = [run(nudged(data, x.dtype if declared else None, nudge)) for nudge in NUDGES]
    results = Results(np.ones(len(here), bool), np.zeros(len(here), bool), here, here, moved)
    own = compute(x).dtype if declared else None
    return Tolerance("out", own, ROUNDS, results, meets_extremes=False), here


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize(
    ("dtype", "one", "other", "error"),
    [
        ("f4", summed(1, "f4"), summed(-1, "f4"), 0.002),
        ("f8", summed(1, "f8"), summed(-1, "f8"), 1e-9),
        ("f2", summed(1, "f2"), summed(-1, "f4"), 0.3),
        ("f4", softmax(np.float32), softmax(np.float64), 0.002),
        ("f2", softmax(np.float32), softmax(np.float64), 0.3),
        ("f4", quantised(np.float32), quantised(np.float64), -0.5),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_other_rounding_agrees_and_a_small_error_does_not(dtype, one, other, error, declared, seed):
    x = np.random.default_rng(seed).standard_normal(40_000).astype(dtype)
    tolerance, here = tolerance_of(one, x, declared)
    result = np.ascontiguousarray(other(x))
    assert result.tobytes() != here.tobytes()
    assert not tolerance.is_useless
    assert tolerance.fault(result.view(np.uint8), here, "it") is None
    result[at := abs(result).argmax()] *= 1 + error
    fault = tolerance.fault(result.view(np.uint8), here, "it")
    size = tolerance.allowed(result.view(np.uint8), here).low.itemsize
    assert {each.index[0] * size // result.itemsize for each in fault.locations} == {at}


def test_integers_and_quantised_weights_in_a_buffer_of_bytes_are_not_moved():
    random = np.random.default_rng(0)
    floats = random.standard_normal(320, np.float32)
    others = [random.integers(-9, 50000, 320, np.int32), random.integers(0, 256, 1280, np.uint8)]
    data = np.concatenate([each.view(np.uint8) for each in (floats, *others)])
    for nudge in NUDGES:
        moved = nudged(data, None, nudge)
        assert set(abs(moved[:1280].view("i4") - floats.view("i4"))) == {abs(nudge.steps)}
        assert np.array_equal(moved[1280:], data[1280:])


def test_a_mask_may_not_be_off_by_one_everywhere():
    x = np.random.default_rng(0).standard_normal(4096, np.float32)
    tolerance, here = tolerance_of(lambda x: (x > 0).astype(np.int32), x, True)
    fault = tolerance.fault((x <= 0).astype(np.int32).view(np.uint8), here, "it")
    assert "at 4096 of 4096 elements" in fault.text


def test_a_result_that_is_all_noise_tells_nothing():
    x = np.random.default_rng(0).standard_normal(4000, np.float32)
    assert tolerance_of(lambda x: np.sin(x * np.float32(1e8)), x, True)[0].is_useless


@pytest.mark.parametrize(
    ("found", "traits"),
    [
        (freedom("int half_n = x[1] >> 2; /* float */"), ""),
        (freedom("x[0] = x[1] * 0.5f;"), "rounds has_singles"),
        (
            freedom("x[0] = native_exp(y);", parameters="float y"),
            "rounds approximates has_singles has_functions",
        ),
        (
            freedom("T y;", "-DT=float -cl-fast-relaxed-math"),
            "rounds approximates has_singles is_finite_only",
        ),
        (freedom("if (x[1]) atomic_add(x, 1);"), ""),
        (freedom("x[atomic_inc(x)] = 1;"), "is_unordered"),
        (
            freedom("while (atomic_cmpxchg(x, 0, 1));", parameters="global float* x"),
            "rounds approximates has_singles is_unordered reorders_sums",
        ),
        (freedom("x[0] = get_local_id(0);"), ""),
        (freedom("x[0] = get_local_id(0);", local_size=()), "has_chosen_sizes"),
        (freedom("x[0] = sub_group_reduce_add(1);"), "has_chosen_sizes has_sub_groups"),
    ],
)
def test_the_source_tells_what_may_differ(found, traits):
    assert [name for name, holds in vars(found).items() if holds] == traits.split()


@pytest.mark.parametrize(
    ("results", "changes", "status"),
    [
        # The result under test is 0. S and R are recordings, U is unoptimised, O another driver.
        ("S0 U0", {}, "pass"),
        ("S0 U1", {}, "fail"),
        ("S0 U1 O0", {}, "pass"),
        ("S0 U1", {"has_sub_groups": True}, "pass"),
        ("R1 U0", {}, "fail"),
        ("R1 U2", {}, "fail"),
        ("R1 U0 O0", {}, "pass"),
        ("R1 U0 O1", {}, "fail"),
        ("R1 U0 O2", {}, "inconclusive"),
        ("R1 U0 O0 O1", {}, "inconclusive"),
        ("S0 U0 O1", {}, "inconclusive"),
        ("S0 U0 O1 O1", {}, "fail"),
        ("R1 U0 O1", {"has_chosen_sizes": True}, "inconclusive"),
        ("S1 U0", {"has_chosen_sizes": True}, "fail"),
        ("S1 U1", {"is_unordered": True}, "inconclusive"),
    ],
)
def test_witnesses_are_counted(results, changes, status):
    origins = dict(zip("SURO", Origin, strict=True))
    witnesses = [Witness(o, origins[o], n, n == "0", n == "0") for o, n in results.split()]
    assert vote(witnesses, replace(ROUNDS, **changes), str.__eq__).status == status
