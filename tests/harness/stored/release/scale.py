from dataclasses import dataclass

import numpy as np

from clverify.harness import api


@dataclass(frozen=True, kw_only=True)
class Scale(api.Op):
    name = "scale"

    factor: float = api.key(api.Real("2", sample="-0.3"))

    @property
    def input_tensors(self):
        return super().input_tensors | {"gain": api.Tensor(self.input, self.dtype, self.layout)}

    def reference(self, inputs):
        for region in api.blocks(self.input):
            values, gain = (self.loaded(inputs[name][region]) for name in ("input", "gain"))
            product = values.times(gain).times(np.array(self.factor))
            # The first product may overflow where the whole would not.
            product = product.unbounded_where(abs(values.value * gain.value) > 2.0**126)
            yield api.Expected("output", region, self.activated(product))


class ScaleRef(api.Kernel[Scale]):
    name = "scale_ref"
    op = Scale
    key = api.Key(
        dtypes=(api.DType.F32, api.DType.F16),
        features=api.Feature.ANY_TENSOR | api.Feature.ACTIVATION,
    )
    boundaries = {"input=1x{}": (128,), "input=2x3x4x5": ()}

    def dispatch(self, op, device):
        step = api.one_item_each(self.name, op.tensors["output"].size, device)
        return api.Dispatch([step], {"FACTOR": op.factor})
