"""Integer arithmetic, comparisons and casts against Python's own integers, and planted faults."""

import operator
from fractions import Fraction

import numpy as np
import pytest
from built_in import parse_case

from clverify.device.select.registry import BUILT_IN
from clverify.harness.cases.language import CasePattern
from clverify.harness.functions.signature import _of_pattern
from clverify.harness.verdict.elements import judge
from clverify.reference.errors import InputError
from clverify.reference.tensors.dtypes import DType


def truncated(a, b):
    return int(Fraction(a, b))


IN_PYTHON = {
    "sum": operator.add,
    "sub": operator.sub,
    "prod": operator.mul,
    "div": truncated,
    "mod": operator.mod,
    "fmod": lambda a, b: a - b * truncated(a, b),
    "pow": lambda a, b: pow(a, b, 2**64) if b >= 0 else pow(a, b % 2) * (abs(a) == 1),
    "min": min,
    "xor": operator.xor,
    "less_equal": operator.le,
}


def wrapped(value, dtype):
    least, most = dtype.limits
    return (value - least) % (most - least + 1) + least


def failing(case, compute, arithmetic=None):
    """The patterns on which the function is wrong. One must be informative."""
    op, failed, is_informative = parse_case(case), set(), False
    op = op.declaring(op.arithmetic.parse(arithmetic))
    for pattern in op.patterns():
        inputs = op.generate(pattern, 0)
        with np.errstate(all="ignore"):
            output = np.asarray(compute(*inputs.values())).astype(op.out_dtype.numpy)
        (verdict,) = judge(op, inputs, [{"output": output}])
        failed |= {pattern.name} if verdict.faults else set()
        is_informative |= verdict.informative
    assert is_informative
    return failed


@pytest.mark.parametrize("dtype", [DType.U8, DType.I16, DType.I64])
@pytest.mark.parametrize("mode", IN_PYTHON)
def test_integer_arithmetic_is_pythons_wrapped(mode, dtype):
    def compute(a, b):
        each = np.frompyfunc(lambda a, b: wrapped(IN_PYTHON[mode](a, b), dtype), 2, 1)
        return each(a.astype(object), b.astype(object))

    case = f"eltwise:input=9x30+1x30:mode={mode}:overflow=wrap:dtype={dtype}"
    assert failing(case, compute) == set()


def as_f32(values):
    return values.astype(np.float32)


def flushed(values):
    return values * ~(np.abs(values) < 2.0**-126)


def bf16_by_carry(values):
    bits = values.view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16).view(DType.BF16.numpy)


PAIR, ONE = "eltwise:input=20x30+20x30", "reorder:input=20x30"


@pytest.mark.parametrize(
    ("case", "right", "wrong", "pattern"),
    [
        (f"{PAIR}:dtype=i32", np.add, lambda a, b: as_f32(a) + as_f32(b), "wide_integers"),
        (f"{PAIR}:dtype=i64:mode=mod", np.mod, np.fmod, "small"),
        (
            f"{PAIR}:dtype=i8:overflow=wrap:mode=div",
            lambda a, b: np.trunc(a / b),
            np.floor_divide,
            "every_size",
        ),
        (f"{PAIR}:dtype=i32:mode=less", np.less, lambda a, b: a - b < 0, "rising"),
        (f"{PAIR}:dtype=i64:mode=equal", np.equal, lambda a, b: a * 1.0 == b * 1.0, "neighbours"),
        (f"{PAIR}:mode=less", np.less, np.less_equal, "neighbours"),
        (f"{PAIR}:mode=less_equal", np.less_equal, lambda a, b: ~(a > b), "special"),
        (
            f"{PAIR}:mode=equal",
            lambda a, b: flushed(a) == flushed(b),
            lambda a, b: a.view(np.int32) == b.view(np.int32),
            "special",
        ),
        (f"{PAIR}+1x30:mode=select", np.where, lambda c, a, b: c * a + ~c * b, "special"),
        (f"{ONE}:out_dtype=bool", lambda v: v != 0, lambda v: np.abs(v) > 0, "special"),
        (f"{ONE}:dtype=i64:out_dtype=bool", lambda v: v != 0, np.int32, "edges"),
        (f"{ONE}:dtype=i64:out_dtype=f32", as_f32, np.float64, "ties"),
        (
            f"{ONE}:dtype=i32:out_dtype=i16",
            lambda v: v.clip(-(2**15), 2**15 - 1),
            np.int16,
            "edges",
        ),
        (f"{ONE}:dtype=i8:out_dtype=u8:overflow=wrap", np.uint8, lambda v: v.clip(0), "small"),
        (f"{ONE}:out_dtype=bf16", lambda v: v, bf16_by_carry, "special"),
        (f"{ONE}:out_dtype=bf16", lambda v: v, lambda v: v * np.float32(1 + 2**-20), "ties"),
        (
            f"{ONE}:out_dtype=bf16:activation=floor",
            lambda v: np.floor(as_f32(v.astype(DType.BF16.numpy))),
            np.floor,
            "ties",
        ),
    ],
)
def test_a_planted_fault_fails(case, right, wrong, pattern):
    assert failing(case, right) == set()
    assert pattern in failing(case, wrong)


def test_finite_only_frees_a_comparison_only_where_it_meets_an_extreme():
    case = f"{PAIR}:mode=less_equal"
    assert failing(case, lambda a, b: ~(a > b), "finite_only") == set()
    assert "neighbours" in failing(case, np.less, "finite_only")


def test_a_function_meets_a_comparison_only_if_its_pattern_names_one():
    def meets(pattern, keys):
        space = _of_pattern(CasePattern.parse(pattern, BUILT_IN))
        return not space.refusal(parse_case(PAIR + keys))

    assert meets("eltwise", ":mode=sub")
    assert not meets("eltwise", ":mode=less")
    assert meets("eltwise:mode=less", ":mode=less")
    assert not meets("eltwise:dtype=i8", ":dtype=i8:overflow=wrap")
    assert meets("eltwise:dtype=i32", ":dtype=i32")


def test_a_division_without_a_result_allows_any():
    op = parse_case("eltwise:input=1x3+1x3:mode=div:dtype=i64")
    inputs = {"input": np.array([[5, -(2**63), 7]]), "input_1": np.array([[0, -1, 2]])}
    results = [{"output": np.array([[9, 9, last]])} for last in (3, 4)]
    assert [bool(verdict.faults) for verdict in judge(op, inputs, results)] == [False, True]


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (f"{PAIR}:mode=select", "takes three inputs"),
        (f"{PAIR}:mode=and", "use dtype=bool"),
        (f"{PAIR}:mode=mod", "use mode=fmod"),
        (f"{PAIR}:dtype=bool", "mode=sum has no dtype=bool"),
        (f"{PAIR}:overflow=wrap", "dtype=f32 has no overflow=wrap"),
        (f"{PAIR}:dtype=i32:overflow=saturate", "has no overflow=saturate"),
        (f"{PAIR}:mode=less:out_dtype=f32", "gives bool"),
        (f"{PAIR}:out_dtype=i8", "needs an 8-bit input"),
        (f"{PAIR}:dtype=i32:activation=relu", "takes no activation"),
        (f"{PAIR}:mode=less:layout=bfyx_f16", "mode=less has no layout=bfyx_f16"),
        (f"{ONE}:out_dtype=i32:overflow=wrap", "between integer types"),
        (f"{ONE}:dtype=i32:mean=feature", "takes no mean"),
        (f"{ONE}:dtype=i32:activation=exp", "use relu or clamp"),
        (f"{ONE}:dtype=i32:activation=clamp@0@0.5", "whole limits"),
        ("permute:input=2x3:order=fb:dtype=i32:out_dtype=i64", "cast with a reorder"),
        ("eltwise:input=" + "+".join(["1x1"] * 101), "the limit is 100"),
        ("concatenation:input=" + "+".join(["1x1"] * 1001), "the limit is 1000"),
    ],
    ids=lambda text: text[:60],
)
def test_an_impossible_case_names_its_cause(case, cause):
    with pytest.raises(InputError, match=cause):
        parse_case(case)
