"""Each gradient's reference against finite differences of the forward op's."""

import numpy as np
import pytest
from built_in import parse_case

STEP = 1e-6


def assert_is_gradient(claimed, forward, inputs, name, output_grad):
    """`claimed` must be the derivative of sum(forward output * output_grad) by that input."""

    def loss(index, change):
        moved = inputs[name].copy()
        moved[index] += change
        return (forward.evaluate(inputs | {name: moved})["output"] * output_grad).sum()

    slopes = [(loss(i, STEP) - loss(i, -STEP)) / (2 * STEP) for i in np.ndindex(claimed.shape)]
    np.testing.assert_allclose(claimed.ravel(), slopes, rtol=1e-6, atol=1e-7)
    assert np.abs(slopes).max() > 0.1


def forward_pass(case):
    forward, random = parse_case(case), np.random.default_rng(0)
    inputs = {name: random.normal(size=t.shape) for name, t in forward.input_tensors.items()}
    return forward, inputs, random.normal(size=forward.output_shape)


@pytest.mark.parametrize("shape", ["3x4", "2x3x2x2"])
def test_fully_connected(shape):
    keys = f"input={shape}:outputs=3"
    forward, inputs, output_grad = forward_pass(f"fully_connected:{keys}")
    given = {"output_grad": output_grad, "input": inputs["input"]}
    by_weights = parse_case(f"fully_connected_grad_weights:{keys}").evaluate(given)
    assert_is_gradient(by_weights["output"], forward, inputs, "weights", output_grad)
    assert_is_gradient(by_weights["bias_grad"], forward, inputs, "bias", output_grad)
    given = {"output_grad": output_grad, "weights": inputs["weights"]}
    by_input = parse_case(f"fully_connected_grad_input:{keys}").evaluate(given)
    assert_is_gradient(by_input["output"], forward, inputs, "input", output_grad)


@pytest.mark.parametrize("shape", ["5x2", "3x2x2x3"])
def test_batch_norm(shape):
    forward, inputs, output_grad = forward_pass(f"batch_norm:input={shape}:epsilon=0.1:inv_var=yes")
    results = forward.evaluate(inputs)
    given = {"input": results["output"], "inv_var": results["inv_var"], "output_grad": output_grad}
    claimed = parse_case(f"batch_norm_grad:input={shape}").evaluate(given)["output"]
    assert_is_gradient(claimed, forward, inputs, "input", output_grad)


@pytest.mark.parametrize("function", ["none{}", "relu{}", "relu_negative_slope{}@0.3"])
def test_activation(function):
    case = f"activation:input=3x8:activation={function}"
    forward, inputs, output_grad = forward_pass(case.format(""))
    claimed = parse_case(case.format("_grad")).evaluate(inputs | {"output_grad": output_grad})
    assert_is_gradient(claimed["output"], forward, inputs, "input", output_grad)
