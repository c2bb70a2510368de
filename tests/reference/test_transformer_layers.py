"""The bounds and patterns of rms_norm, rope, glu and the new norms, against models in NumPy."""

from functools import partial

import numpy as np
import pytest
from built_in import parse_case
from layer_models import (
    by_logarithm,
    by_power,
    by_running_product,
    f32,
    failing,
    group_norm,
    in_turn,
    rms_norm,
    rope,
    through,
    unchanged,
)
from ml_dtypes import bfloat16

from clverify.harness import api
from clverify.reference.bounds.arithmetic import Arithmetic
from clverify.reference.errors import InputError
from clverify.reference.tensors import blocks

STEPS = [("f16", np.float16), ("bf16", bfloat16)]
ROPE = "rope:input=2x2x9x64:angles=base"


def declaring(case, names):
    return parse_case(case).declaring(Arithmetic.parse(names))


def logistic(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16"])
@pytest.mark.parametrize(
    "keys", ["5x3:scale=no:epsilon=0", "3x4096:scale=plus_one", "2x3x70:residual=yes:bias=yes"]
)
@pytest.mark.parametrize(
    "way",
    [
        {},
        {"mean_square": lambda x: np.mean(x * x, -1, keepdims=True)},
        {"added": lambda input, residual, bias: input + (residual + bias)},
    ],
)
def test_right_rms_norms_pass(keys, dtype, way):
    assert not failing(parse_case(f"rms_norm:input={keys}:dtype={dtype}"), partial(rms_norm, **way))


def without_one(x):
    return in_turn(np.delete(x * x, x.shape[-1] // 3, -1)) / f32(x.shape[-1])


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16"])
@pytest.mark.parametrize(
    ("pattern", "fault"),
    [
        ("integers", {"mean_square": without_one}),
        ("integers", {"mean_square": lambda x: in_turn(x * x) / f32(x.shape[-1] - 1)}),
        ("integers", {"mean_square": lambda x: np.mean(x[:1] ** 2)}),
        ("narrow", {"root": lambda mean_square, epsilon: np.sqrt(mean_square) + epsilon}),
        ("narrow", {"root": lambda mean_square, _: np.sqrt(mean_square + f32(1e-6))}),
        ("offset", {"mean_square": lambda x: x.var(-1, keepdims=True)}),
        ("large", {"mean_square": lambda x: through(np.float16)(x * x).mean(-1, keepdims=True)}),
        ("special", {"mean_square": lambda x: np.nanmean(x * x, -1, keepdims=True)}),
        ("integers", {"added": lambda input, _, bias: input + bias}),
        ("normal", {"added": lambda input, residual, _: input + residual}),
    ],
)
def test_wrong_rms_norms_fail(pattern, fault, dtype):
    op = parse_case(f"rms_norm:input=3x4096:residual=yes:bias=yes:sum=no:dtype={dtype}")
    assert pattern in failing(op, partial(rms_norm, **fault))


@pytest.mark.parametrize(
    "keys",
    [
        "",
        ":base=1e6:pairs=neighbours:order=bshd:dtype=f16",
        ":base=500000:rotated=24:factors=yes:frequency_scale=0.3:magnitude=1.35",
        ":positions=no:dtype=bf16",
    ],
)
@pytest.mark.parametrize(
    "way",
    [
        *({"frequencies": each} for each in (by_power, by_logarithm, by_running_product)),
        {"angle": lambda angles: np.fmod(angles, f32(2 * np.pi))},
    ],
)
def test_angles_in_f32_pass(keys, way):
    assert not failing(parse_case(ROPE + keys), partial(rope, **way))


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
@pytest.mark.parametrize(
    ("pattern", "fault"),
    [
        ("last_positions", {"position": lambda at: at + 1}),
        ("last_positions", {"position": lambda at: at.astype(np.uint16)}),
        ("last_positions", {"position": through(bfloat16)}),
        ("last_positions", {"angle": lambda angles: through(np.float16)(angles / 4) * 4}),
        ("last_positions", {"angle": lambda angles: np.where(angles < 2**16, angles, 0)}),
        ("last_positions", {"frequencies": lambda op: through(np.float16)(by_power(op))}),
        ("last_positions", {"pairs": "neighbours"}),
        ("first_positions", {"angle": np.negative}),
        ("scattered", {"position": lambda at: at[:, :1] + np.arange(at.shape[1])}),
        ("scattered", {"position": lambda at: at[:1]}),
    ],
)
def test_wrong_angles_fail(pattern, fault, dtype):
    assert pattern in failing(parse_case(f"{ROPE}:dtype={dtype}"), partial(rope, **fault))


def test_relaxed_math_does_not_excuse_a_late_position():
    model = partial(rope, position=lambda at: at + (at > 2**16))
    assert "last_positions" in failing(declaring(ROPE, "relaxed_math,f16_steps"), model)


def test_relaxed_math_does_not_excuse_a_base_that_is_off_by_a_hundredth():
    op = declaring(f"{ROPE}:base=500000", "relaxed_math")
    other = parse_case(f"{ROPE}:base=505000")
    assert failing(op, partial(rope, frequencies=lambda _: by_power(other)))
    for way in (by_power, by_logarithm, by_running_product):
        assert not failing(op, partial(rope, frequencies=way))


def test_steps_in_f16_do_not_excuse_a_lost_tail():
    op = declaring("rms_norm:input=3x4096:dtype=f16", "finite_only,f16_steps")
    short = partial(rms_norm, mean_square=lambda x: in_turn(x[:, :-1] ** 2) / f32(4096))
    assert "spike" in failing(op, short)
    assert not failing(op, partial(rms_norm, step=through(np.float16)))


def test_tables_show_a_wrong_row():
    op = parse_case("rope:input=1x1x1x2:dtype=f16")
    assert not failing(op, rope)
    assert "last_positions" in failing(op, partial(rope, position=lambda at: np.minimum(at, 254)))


def test_a_position_without_a_row_is_refused():
    tables = {"cosines": np.ones((4, 1)), "sines": np.zeros((4, 1))}
    inputs = {"input": np.ones((1, 1, 2, 2)), "positions": [[3, 4]], **tables}
    with pytest.raises(InputError, match="positions holds 4, but the tables have rows 0 to 3"):
        api.judge("rope:input=1x1x2x2:context=4", inputs, {"output": inputs["input"]})


def swiglu(op, input, input_1, step=unchanged):
    return step(input * step(logistic(input))) * input_1


def clamped_swiglu(op, input, input_1, lowest=-np.inf):
    gate = np.clip(input, lowest, 7)
    return gate * logistic(f32(1.702) * gate) * (np.clip(input_1, -7, 7) + 1)


@pytest.mark.parametrize("dtype", ["f32", "f16"])
@pytest.mark.parametrize(
    ("model", "pattern"),
    [
        (swiglu, None),
        (lambda _, input, input_1: input / (1 + np.exp(-input)) * input_1, None),
        (lambda op, input, input_1: swiglu(op, input_1, input), "open"),
        (lambda op, input, input_1: swiglu(op, input, input_1) * (input > -12), "tail"),
        (
            lambda _, input, input_1: input * np.exp(input) / (1 + np.exp(input)) * input_1,
            "wide_range",
        ),
    ],
)
def test_forms_of_swiglu(model, pattern, dtype):
    found = failing(parse_case(f"glu:input=8x200+8x200:dtype={dtype}"), model)
    assert pattern in found if pattern else not found


def test_the_gate_is_limited_only_from_above():
    op = parse_case("glu:input=8x200+8x200:gate=quick_gelu@1.702:limit=7:up_offset=1")
    assert not failing(op, clamped_swiglu)
    assert "tail" in failing(op, partial(clamped_swiglu, lowest=-7))


@pytest.mark.parametrize(("name", "dtype"), STEPS)
@pytest.mark.parametrize(
    ("case", "model"),
    [
        ("rms_norm:input=4x300", rms_norm),
        ("rms_norm:input=4x300:scale=plus_one:residual=yes", rms_norm),
        (ROPE, rope),
        ("rope:input=2x2x9x64:table_dtype=f32", rope),
        ("glu:input=8x200+8x200", swiglu),
        (
            "activation:input=8x200:activation=hard_swish",
            lambda _, input, step: input * step(np.clip(step(step(input / 6) + 0.5), 0, 1)),
        ),
        (
            "activation:input=8x200:activation=silu",
            lambda _, input, step: input / step(1 + step(np.exp(-input))),
        ),
    ],
)
def test_rounded_steps_need_their_declaration(case, model, name, dtype):
    case, stepped = f"{case}:dtype={name}", partial(model, step=through(dtype))
    assert failing(parse_case(case), stepped)
    assert not failing(declaring(case, f"{name}_steps"), stepped)


@pytest.mark.parametrize(
    ("name", "formula", "is_right"),
    [
        ("silu", lambda x: x * logistic(x), True),
        ("silu", lambda x: np.where(x < -104, 0, x / (1 + np.exp(-x))), True),
        ("silu", lambda x: x / 2 * (1 + np.tanh(x / 2)), False),
        ("quick_gelu@-0.5", lambda x: x * logistic(x / -2), True),
        ("gelu_tanh", lambda x: x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3))), True),
        ("gelu_tanh", lambda x: x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.0447 * x**3))), False),
        ("mish", lambda x: x * np.tanh(np.log(1 + np.exp(x))), True),
        ("mish", lambda x: x * np.tanh(np.maximum(x, 0)), False),
        ("hard_swish", lambda x: x * (np.clip(x + 3, 0, 6) / 6), True),
        ("hard_swish", lambda x: x * np.clip(0.2 * x + 0.5, 0, 1), False),
        ("hard_sigmoid@0.16666667@0.5", lambda x: np.clip(x + 3, 0, 6) / 6, True),
        ("hard_sigmoid@0.2@0.5", lambda x: np.fmin(np.fmax(0.2 * x + 0.5, 0), 1), False),
        ("round", lambda x: np.trunc(x + np.copysign(0.5, x)), False),
    ],
)
def test_formulas_of_activations(name, formula, is_right):
    op = parse_case(f"activation:input=8x200:activation={name}")
    assert bool(failing(op, lambda _, input: formula(input))) != is_right


@pytest.mark.parametrize(
    ("fault", "is_right"),
    [({}, True), ({"groups": 6}, False), ({"of_features": lambda v: v[::2].repeat(2)}, False)],
)
def test_group_norms(fault, is_right):
    op = parse_case("mvn:input=2x6x5x3:groups=3:scale_shift=feature")
    assert bool(failing(op, partial(group_norm, **fault))) != is_right


def test_epsilon_on_the_deviation_is_another_function():
    def norm(op, input, root):
        deviations = input - input.mean((0, 2), keepdims=True)
        return deviations / root(np.mean(deviations**2, (0, 2), keepdims=True))

    op = parse_case("mvn:input=3x4x5:axis=byx:epsilon_on=deviation")
    assert not failing(op, partial(norm, root=lambda variance: np.sqrt(variance) + 1e-5))
    assert "narrow" in failing(op, partial(norm, root=lambda variance: np.sqrt(variance + 1e-5)))


@pytest.mark.parametrize(
    "case",
    [
        "mvn:input=3x12x5:groups=4:scale_shift=feature:mean_inv_var=yes",
        "mvn:input=3x4x5x6:axis=f:mean_inv_var=yes",
        "rms_norm:input=3x4x50:residual=yes:bias=yes",
        "rope:input=2x3x5x8:order=bshd:positions=no",
        "rope:input=2x3x5x8:angles=base:positions=no",
    ],
)
@pytest.mark.parametrize("elements", [7, 40])
def test_results_do_not_depend_on_the_blocks(case, elements, monkeypatch):
    op = parse_case(case)
    inputs = op.generate(op.typical, 0)
    whole = op.evaluate(inputs)
    monkeypatch.setattr(blocks, "BLOCK_ELEMENTS", elements)
    for name, values in op.evaluate(inputs).items():
        np.testing.assert_allclose(values, whole[name], 1e-12, 1e-12)


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("rope:input=2x8", "needs 4 extents"),
        ("rope:input=1x1x1x7", "use an even number"),
        ("rope:input=1x1x1x8:rotated=10", "does not fit heads of 8"),
        ("rope:input=1x1x1x8:base=100", "base needs angles=base"),
        ("rope:input=1x1x1x8:angles=base:table_dtype=f16", "table_dtype needs angles=tables"),
        ("rope:input=1x1x1x8:angles=base:base=0", "use a positive, finite one"),
        ("rope:input=1x1x1x8:positions=no:context=9", "use positions=yes"),
        ("rope:input=1x1x1x8:dtype=i8", "has no dtype=i8"),
        ("glu:input=2x8+1x8", "two inputs of one shape"),
        ("glu:input=2x8+2x8:limit=0", "use a positive one"),
        ("glu:input=2x8+2x8:gate=quick_gelu@inf", "needs finite parameters"),
        ("rms_norm:input=2x8:bias=yes", "needs residual=yes"),
        ("mvn:input=2x8x3:groups=3", "does not divide the 8 features"),
        ("mvn:input=2x8x3:groups=2:axis=x", "groups needs axis=fyx"),
        ("mvn:input=2x8x3:axis=f:residual=yes", "over the last axis"),
    ],
)
def test_an_impossible_case_is_told_why(case, cause):
    with pytest.raises(InputError, match=cause):
        parse_case(case)
