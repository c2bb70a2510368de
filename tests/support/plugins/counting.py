"""An op with a wide integer output and a feature of its own. Its kernel errs by $OFF."""

import os
from dataclasses import dataclass

import numpy as np

from clverify.harness import api


@dataclass(frozen=True, kw_only=True)
class Counting(api.Op):
    """Each element of the output is 2 ** `power`."""

    name = "counting"

    power: int = api.key(api.Count("24"))
    counter: str = api.key(api.Word("i32", "u32", "i64", "u64"))

    @property
    def output_tensors(self):
        return {"output": api.Tensor(self.input, api.DType(self.counter), self.out_layout)}

    def required_features(self):
        yield from super().required_features()
        if self.power > 61:
            yield "top_bits"

    def reference(self, inputs):
        yield api.Expected("output", (), api.Interval.exactly(np.full(self.input, 2.0**self.power)))


class CountingRef(api.Kernel[Counting]):
    name = "counting_ref"
    op = Counting
    wraps = "counting.cl"
    key = api.Key(
        dtypes=(api.DType.F32,),
        features=[api.Feature.BATCHING, api.Feature.PITCHES, api.Feature.OFFSET],
        tensors={
            "input": api.TensorKey(layouts=("bf",), padded=False),
            "output": api.TensorKey(dtypes=("i32", "i64", "u64")),
        },
    )

    def dispatch(self, op, device):
        output = op.tensors["output"]
        constants = {"T": output.dtype.c_type, "POWER": op.power, "OFF": os.environ.get("OFF", "0")}
        return api.Dispatch([api.Step("count", (output.size,), arguments=("output",))], constants)
