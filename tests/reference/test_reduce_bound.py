"""The bounds of `reduce` hold for any order in f32, and its patterns show planted faults."""

import numpy as np
import pytest
from built_in import parse_case

from clverify.harness.verdict.elements import judge
from clverify.reference.bounds.arithmetic import Arithmetic
from clverify.reference.errors import InputError


def in_turn(combine, rows):
    return combine.accumulate(rows, 1)[:, -1]


def ascending(combine, rows):
    """All the negative terms, or all the small factors, meet first."""
    return in_turn(combine, np.sort(rows, 1))


def as_tree(combine, rows):
    while (half := rows.shape[1] // 2) > 0:
        rows = np.hstack([combine(rows[:, :half], rows[:, half : 2 * half]), rows[:, 2 * half :]])
    return rows[:, 0]


def model(mode, order=in_turn, held=np.float32):
    def compute(rows):
        rows = rows.astype(held)
        terms = {"l1": np.abs(rows), "l2": rows * rows, "sum_squares": rows * rows}.get(mode, rows)
        total = order(np.multiply if mode == "prod" else np.add, terms).astype(np.float32)
        return {"mean": total / np.float32(rows.shape[1]), "l2": np.sqrt(total)}.get(mode, total)

    return compute


def verdicts(case, compute, arithmetic=None, only=None):
    """By pattern, of a function of the rows of a matrix."""
    op, found = parse_case(f"reduce:{case}").declaring(Arithmetic.parse(arithmetic)), {}
    for pattern in (each for each in op.patterns() if only in (None, each.name)):
        inputs = op.generate(pattern, 0)
        with np.errstate(all="ignore"):
            output = compute(inputs["input"]).astype(op.out_dtype.numpy).reshape(op.output_shape)
        (found[pattern.name],) = judge(op, inputs, [{"output": output}])
    assert any(verdict.informative for verdict in found.values())
    return found


def failing(*arguments, **options):
    return {name for name, verdict in verdicts(*arguments, **options).items() if verdict.faults}


MODES = ["sum", "mean", "prod", "l1", "l2", "sum_squares"]


@pytest.mark.parametrize("order", [in_turn, ascending, as_tree])
@pytest.mark.parametrize("mode", MODES)
def test_any_order_passes(mode, order):
    for keys in ("input=200x2", "input=60x9:dtype=bf16:out_dtype=f32", "input=7x700"):
        assert failing(f"{keys}:mode={mode}", model(mode, order)) == set(), keys


@pytest.mark.parametrize("mode", MODES)
def test_f16_sums_pass_only_when_declared(mode):
    case, compute = f"input=40x50:mode={mode}:dtype=f16", model(mode, held=np.float16)
    assert failing(case, compute)
    assert failing(case, compute, "f16_sums") == set()


@pytest.mark.parametrize(
    "keys", ["dtype=bf16", "mode=mean:dtype=f16", "mode=prod:dtype=bf16", "mode=sum_squares"]
)
def test_one_dropped_element_shows_among_300_000(keys):
    case = f"input=1x300000:{keys}"
    right = model(parse_case(f"reduce:{case}").mode)

    def dropping(rows):
        rows = rows.copy()
        rows[:, 123_456] = "prod" in keys
        return right(rows)

    assert failing(case, right, only="signs") == set()
    assert failing(case, dropping, only="signs") == {"signs"}


def last_argmin(rows):
    return rows.shape[1] - 1 - rows[:, ::-1].argmin(1)


@pytest.mark.parametrize(
    ("keys", "right", "wrong", "pattern"),
    [
        ("mode=max", lambda x: x.max(1), lambda x: x.max(1, initial=0), "first_peak"),
        ("mode=max", lambda x: x.max(1), lambda x: np.fmax.reduce(x, 1), "special"),
        ("mode=max", lambda x: x.max(1), lambda x: x.max(1, initial=-3.4e38), "special"),
        ("mode=min:dtype=i64", lambda x: x.min(1), lambda x: x[:, :-1].min(1), "last_peak"),
        ("mode=argmin", lambda x: x.argmin(1), last_argmin, "ties"),
        ("mode=argmin:ties=last:dtype=u8", last_argmin, lambda x: x.argmin(1), "ties"),
        ("mode=argmax:dtype=i64", lambda x: x.argmax(1), lambda x: (x * 1.0).argmax(1), "ties"),
        ("dtype=i32", lambda x: x.sum(1), lambda x: x.sum(1, np.float32), "normal"),
        (
            "mode=mean:dtype=i16",
            lambda x: np.trunc(x.mean(1)),
            lambda x: x.sum(1) // x.shape[1],
            "normal",
        ),
    ],
)
def test_a_planted_fault_fails(keys, right, wrong, pattern):
    assert failing(f"input=13x40:{keys}", right) == set()
    assert pattern in failing(f"input=13x40:{keys}", wrong)


def test_an_index_counts_through_the_blocks_of_a_long_set():
    assert failing("input=70x2500:mode=argmin:ties=last:dtype=f16", last_argmin) == set()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("axes=x", "write some of b, f"),
        ("axes=ff", "once each"),
        ("axes=b:mode=argmax", "every index would be 0"),
        ("mode=argmax:out_dtype=f32", "use i64 or i32"),
        ("mode=l2:dtype=i32", "use sum_squares"),
        ("mode=mean:dtype=bool", "use max"),
        ("dtype=i32:activation=relu", "takes no activation"),
        ("ties=last", "for argmax and argmin"),
    ],
)
def test_an_impossible_case_names_its_cause(keys, cause):
    with pytest.raises(InputError, match=cause):
        parse_case(f"reduce:input=1x8:{keys}")
