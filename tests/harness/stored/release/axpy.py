import numpy as np

from clverify.harness import api


class Axpy(api.Kernel[api.Eltwise]):
    name = "axpy"
    op = api.Eltwise
    wraps = "vendor/axpy.cl"
    include_folders = ("vendor/include",)
    key = api.Key(dtypes=(api.DType.F32,), layouts=("bf",), features=api.Feature.BATCHING)
    boundaries = {"input=3x{}+3x{}": (64,)}

    def validate(self, op, device):
        is_plain_sum = op.mode == "sum" and op.input_shapes == (op.input, op.input)
        return None if is_plain_sum else "it adds two inputs of one shape"

    def dispatch(self, op, device):
        count = op.tensors["output"].size
        arguments = (np.uint32(count), "output", np.float32(1), "input", "input_1")
        step = api.Step("add", (api.round_up(count, 64),), (64,), arguments=arguments)
        return api.Dispatch([step])
