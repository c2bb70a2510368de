"""Kernels with no boundaries. STRANGER_OPTIONS has their build options, which plant a fault."""

import os

import numpy as np

from clverify.harness import api


class Stranger(api.Kernel):
    wraps = "strangers.cl"
    build_options = os.environ.get("STRANGER_OPTIONS", "").split()


class Softmax(Stranger):
    name = "their_softmax"
    op = api.Softmax
    key = api.Key(dtypes=("f32",), layouts=("bf",), features=["batching", "axis_f"])

    def dispatch(self, op, device):
        arguments = ("input", "output", np.int32(op.classes))
        return api.Dispatch([api.Step("softmax", (64 * op.input[0],), (64,), arguments=arguments)])


class Relu(Stranger):
    name = "their_relu"
    op = api.ActivationLayer
    key = api.Key(dtypes=("f32",), layouts=("bf",), features=["batching", "activation"])

    def validate(self, op, device):
        return None if op.activation.name == "relu" else "it is a relu"

    def dispatch(self, op, device):
        count = op.tensors["output"].size
        arguments = ("input", "output", np.int32(count))
        return api.Dispatch([api.Step("relu", (api.ceil_div(count, 4),), arguments=arguments)])
