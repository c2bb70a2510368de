"""Neighbouring u8 by i8 products are added in saturating 16 bits, as x86's pmaddubsw does. Two
large products of one sign are clipped.
"""

import os

import numpy as np

from clverify.harness import api

WITNESS = "fully_connected:input=2x64:outputs=10:quant=channel:dtype=u8:out_dtype=f32"


class FcPairSaturation(api.Kernel[api.FullyConnected]):
    name = "fc_pair_saturation"
    op = api.FullyConnected
    wraps = "fc_pair_saturation.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.U8,),
        layouts=("bf",),
        out_layouts=("bf",),
        out_dtypes=(api.DType.F32,),
        weights_layouts=("oi",),
        features=api.Feature.BATCHING
        | api.Feature.DIFFERENT_TYPES
        | api.Feature.BIAS_PER_FEATURE
        | api.Feature.QUANTISATION,
    )

    def validate(self, op, device):
        if op.quant != "channel" or op.out_dtype != api.DType.F32:
            return "it dequantises to f32, with a scale for each output"
        if op.input[1] % 16 or op.input[1] > 32768:
            return "the inputs are not a multiple of 16 up to 32,768"
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        batch, outputs = op.output_shape
        buffers = (
            "input",
            "weights",
            "bias",
            "weights_scale",
            "input_scale",
            "output_scale",
            "output",
        )
        arguments = (*buffers, np.int32(op.input[1]), np.int32(outputs))
        step = api.Step(
            "linear_u8s8", (api.round_up(outputs, 16), batch), (16, 1), arguments=arguments
        )
        return api.Dispatch([step])
