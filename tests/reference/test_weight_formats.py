"""The bound of products with formatted weights holds for right kernels, and for no wrong one."""

from random import Random

import numpy as np
import pytest
from built_in import parse_case
from formatted_models import (
    assert_passes,
    dequantising,
    each_part_apart,
    failures,
    flushing_scales,
    in_bf16_operands,
    layer,
    narrow,
    quantising,
    scaling_afterwards,
    verdicts,
)
from ml_dtypes import bfloat16

from clverify.harness import api
from clverify.reference.bounds.arithmetic import Arithmetic
from clverify.reference.errors import InputError
from clverify.reference.tensors.formats.catalogue import BUILT_IN_FORMATS

GROUPED = ["int4:zero_points=packed:group=16", "int8:zero_points=float:group=128:dtype=f16"]
EVERY = ["f32:dtype=bf16", *list(BUILT_IN_FORMATS)[1:], *GROUPED]
# With an offset; with a zero and two levels of scales; with zero points that are floats.
KINDS = ["q4_1", "q6_k", GROUPED[1]]


def case(weights, arithmetic="", sizes="input=3x512:outputs=9"):
    op = parse_case(f"fully_connected:{sizes}:weights={weights}")
    return op.declaring(Arithmetic.parse(arithmetic))


@pytest.mark.parametrize("weights", EVERY)
def test_scaling_each_groups_sum_passes(weights):
    assert_passes(case(weights), layer(scaling_afterwards))


@pytest.mark.parametrize("weights", KINDS)
@pytest.mark.parametrize("product", [dequantising, each_part_apart])
def test_other_ways_of_summing_pass(weights, product):
    assert_passes(case(weights), layer(product))


@pytest.mark.parametrize("weights", KINDS)
@pytest.mark.parametrize(
    ("arithmetic", "product"),
    [
        ("int8_activations", quantising(32)),
        ("int8_activations", quantising(32, sums="rounded")),
        ("int8_activations", quantising(32, sums="given")),
        ("int8_activations", quantising(None, np.float32)),
        ("f16_steps", narrow(np.float16)),
        ("bf16_steps", narrow(bfloat16)),
        ("bf16_operands", in_bf16_operands),
        ("f16_sums", narrow(np.float16, np.float16)),
    ],
)
def test_other_arithmetic_passes_once_it_is_declared(weights, arithmetic, product):
    assert failures(verdicts(case(weights), layer(product), essential=True))
    assert_passes(case(weights, arithmetic), layer(product))


@pytest.mark.parametrize("weights", ["f16", "q4_0", "q4_k"])
def test_denormal_scales_may_be_flushed_only_if_that_is_declared(weights):
    assert list(failures(verdicts(case(weights), layer(flushing_scales)))) == ["denormal_scales"]
    assert_passes(case(weights, "flush_to_zero"), layer(flushing_scales))


@pytest.mark.parametrize(
    ("product", "advice"),
    [
        (flushing_scales, "right on ordinary data.*passes with arithmetic=flush_to_zero"),
        (quantising(32), "quantised to 8 bits.*passes with arithmetic=.*int8_activations"),
    ],
)
def test_a_failure_is_told_what_to_declare(product, advice):
    op = case("q4_0")
    with pytest.raises(AssertionError, match=advice):
        api.assert_correct(op.id, lambda **inputs: layer(product)(op, inputs))


def misreading(change):
    def product(op, inputs):
        changed = {name: each.copy() for name, each in inputs.items()}
        change(op, changed)
        return dequantising(op, changed)

    return layer(product)


@pytest.mark.parametrize("weights", EVERY[3:])
def test_one_wrong_bit_in_a_row_is_caught(weights):
    rng = Random(weights)
    for arithmetic in ("", "int8_activations"):
        op = case(f"{weights}:out_dtype=f32", arithmetic)
        byte, bit = rng.randrange(op.tensors["weights"].shape[1]), rng.randrange(8)

        def flip(_, inputs, byte=byte, bit=bit):
            inputs["weights"][:, byte] ^= 1 << bit

        assert failures(verdicts(op, misreading(flip), essential=True)), (byte, bit)


def drop_a_block(op, inputs):
    inputs["input"][:, op.terms // 2 : op.terms // 2 + op.weight_format.block] = 0


def drop_the_last_term(op, inputs):
    inputs["input"][:, -1] = 0


@pytest.mark.parametrize("fault", [drop_a_block, drop_the_last_term])
@pytest.mark.parametrize(
    ("weights", "arithmetic", "sizes"),
    [
        ("q4_0", "", "input=1x262144:outputs=1"),
        ("mxfp4:dtype=f16", "", "input=1x65536:outputs=4"),
        ("q6_k", "", "input=1x14336:outputs=1"),
        ("q4_k:dtype=f16", "int8_activations", "input=1x14336:outputs=32"),
    ],
)
def test_a_little_that_is_dropped_from_a_long_row_is_caught(fault, weights, arithmetic, sizes):
    assert failures(verdicts(case(weights, arithmetic, sizes), misreading(fault)))


def swap_nibbles(_, inputs):
    inputs["zero_points"][:] = inputs["zero_points"] >> 4 | inputs["zero_points"] << 4


def truncate(_, inputs):
    inputs["zero_points"][:] = np.trunc(inputs["zero_points"])


def lose_signs(_, inputs):
    np.abs(inputs["scales"], out=inputs["scales"])


def take_zero_for_one(_, inputs):
    inputs["scales"][inputs["scales"] == 0] = 1


@pytest.mark.parametrize(
    ("fault", "zero_points"),
    [
        (swap_nibbles, "packed"),
        (truncate, "float"),
        (lose_signs, "none"),
        (take_zero_for_one, "none"),
    ],
)
def test_a_misread_scale_or_zero_point_is_caught(fault, zero_points):
    op = case(f"int4:zero_points={zero_points}", sizes="input=2x70:outputs=9")
    assert failures(verdicts(op, misreading(fault)))


def test_a_known_block():
    block = np.array([[0x00, 0xB8, 0x1F, *[0x88] * 14, 0x90]], np.uint8)  # the scale is -0.5
    weights = case("q4_0", sizes="input=1x32:outputs=1").dequantised({"weights": block})
    assert {k: w for k, w in enumerate(weights[0]) if w} == {0: -3.5, 16: 3.5, 15: 4, 31: -0.5}


def by_expert(op, inputs, ids=None):
    matrices = op.dequantised(inputs).reshape(op.weights_shape)
    rows = inputs["input"].astype(np.float32).reshape(op.input[0], -1, op.terms, 1)
    with np.errstate(all="ignore"):
        return (matrices[inputs["ids"] if ids is None else ids] * rows.swapaxes(2, 3)).sum(-1)


@pytest.mark.parametrize("sizes", ["5x64:weights=q5_0", "5x3x40:weights=int4", "2x3x7"])
def test_each_use_meets_its_own_expert(sizes):
    op = parse_case(f"experts:outputs=6:experts=7:used=3:input={sizes}")
    assert_passes(op, by_expert)
    assert failures(verdicts(op, lambda op, given: by_expert(op, given, given["ids"][:, ::-1])))


def test_an_id_that_names_no_expert_is_refused():
    text = "experts:input=1x4:outputs=2:experts=3"
    inputs = next(api.inputs(text))[1] | {"ids": [[3]]}
    with pytest.raises(InputError, match="ids holds 3, but the experts are 0 to 2"):
        api.judge(text, inputs, {"output": np.zeros((1, 1, 2))})


def test_weights_in_the_inputs_type_are_the_usual_case():
    usual = "fully_connected:input=1x2x3:outputs=4:dtype=f16"
    assert parse_case(f"{usual}:weights=f16") == parse_case(usual)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("fully_connected:input=1x300:weights=q4_k", "blocks of 256.*use 512"),
        ("fully_connected:input=1x32:weights=q40", "did you mean 'q4_0'"),
        ("fully_connected:input=1x32:weights=q4_0:dtype=i8", "needs floats"),
        ("fully_connected:input=1x32:weights=q4_0:group=64", "are for weights=int2"),
        ("fully_connected:input=1x32:weights=int4:group=24", "power of two"),
        ("fully_connected:input=1x2x32:weights=q4_0", "write input=1x64"),
        ("fully_connected:input=1x32:weights=f16:weights_layout=io", "leave weights_layout out"),
        ("experts:input=1x3x32:experts=4:used=2", "write 1x32, or 1x2x32"),
        ("experts:input=1x32:experts=4:used=5", "more than experts=4"),
    ],
)
def test_an_impossible_case_is_refused(text, advice):
    with pytest.raises(InputError, match=advice):
        parse_case(f"{text}:outputs=2")
