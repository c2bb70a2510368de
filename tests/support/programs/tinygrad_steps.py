"""A training step of three small tinygrad models. Set DEV=CL.

Its arguments pick models by name. It prints each one's loss, and the size of its gradients.
"""

import sys

from tinygrad import Tensor

LEARNING_RATE = 0.1


def weights(*shape):
    return (Tensor.randn(*shape) * 0.2).realize()


def mlp():
    first, second = weights(20, 32), weights(32, 10)
    logits = (weights(8, 20) @ first).relu() @ second
    return logits.sparse_categorical_crossentropy(Tensor.arange(8)), [first, second]


def convolution():
    first, second = weights(8, 3, 3, 3), weights(4, 8, 1, 1)
    hidden = weights(2, 3, 12, 12).conv2d(first, padding=1).gelu().max_pool2d()
    return hidden.conv2d(second).avg_pool2d().square().mean(), [first, second]


def attention():
    tokens, projections = weights(2, 16, 24).layernorm(), [weights(24, 24) for _ in range(3)]
    query, key, value = (
        (tokens @ each).reshape(2, 16, 3, 8).transpose(1, 2) for each in projections
    )
    mixed = query.scaled_dot_product_attention(key, value, is_causal=True)
    return mixed.silu().square().mean(), projections


MODELS = {model.__name__: model for model in (mlp, convolution, attention)}

if __name__ == "__main__":
    Tensor.manual_seed(0)
    for name in sys.argv[1:] or MODELS:
        loss, parameters = MODELS[name]()
        gradients = loss.gradient(*parameters)
        Tensor.realize(loss, *gradients)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.assign(parameter - LEARNING_RATE * gradient).realize()
        print(name, loss.item(), sum(each.abs().sum() for each in gradients).item())
