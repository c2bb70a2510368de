import numpy as np
import pytest
from built_in import parse_case
from tensor_core_model import tensor_core_outputs

from clverify.harness.verdict.elements import judge
from clverify.reference.bounds.arithmetic import Arithmetic

PLAIN = ":bias=none:dtype=f16:out_dtype=f32"
SEEN_ON_AN_H100 = "convolution:input=2x2x3x5x4:filters=8:window=2x3x1:padding=-1x1x4x2x0x-1" + PLAIN


def inputs_of(op, name):
    return op.generate(next(pattern for pattern in op.patterns() if pattern.name == name), 0)


def test_what_an_h100_makes_of_denormals_passes_only_when_declared():
    op = parse_case(SEEN_ON_AN_H100)
    inputs = inputs_of(op, "denormal")
    outputs = tensor_core_outputs(op, inputs)
    assert outputs["output"][1, 6, 1, 0, 6] == np.float32(2.08749771e-06)
    assert "wrong at 2 of 1344" in judge(op, inputs, [outputs])[0].failure
    (declared,) = judge(op.declaring(Arithmetic.TENSOR_CORES), inputs, [outputs])
    assert (declared.failure, declared.informative) == (None, True)


@pytest.mark.parametrize("kept_bits", [23, 25])
@pytest.mark.parametrize("terms", [1, 2, 5, 40, 700])
def test_the_declared_bound_holds_for_the_model(terms, kept_bits):
    op = parse_case(f"fully_connected:input=30x{terms}:outputs=20{PLAIN}")
    op = op.declaring(Arithmetic.TENSOR_CORES)
    for name in {pattern.name for pattern in op.patterns()} - {"special"}:
        inputs = inputs_of(op, name)
        (verdict,) = judge(op, inputs, [tensor_core_outputs(op, inputs, kept_bits)])
        assert not verdict.failure, name


def test_the_declaration_keeps_exact_patterns_exact_and_rejects_a_flush():
    op = parse_case(f"fully_connected:input=3x700:outputs=4{PLAIN}")
    op = op.declaring(Arithmetic.TENSOR_CORES)
    for name in ("signs", "integers", "large_partial_sums"):
        intervals = [each.interval for each in op.expected(inputs_of(op, name))]
        assert all((each.low == each.high).all() for each in intervals)
    flushed = {"output": np.zeros(op.output_shape, np.float32)}
    assert judge(op, inputs_of(op, "denormal"), [flushed])[0].failure
