"""Adreno's products for a prompt. They read the input from an image, transposed and in f16."""

from math import inf

import numpy as np

from clverify.harness import api

from .planes import plane, planes
from .products import Product
from .wrapper import Launch

# The tokens and the rows of weights that a work item takes.
TOKENS, ROWS = 8, 4


def transposed_plane(form, name, weights):
    """Rows become columns, in units of one scale, of four codes or of eight high bits."""
    values = np.ascontiguousarray(plane(form, name, weights))
    unit = {"qh": 1, "sl": 4}.get(name, 2)
    if name in ("q", "qs") and form == "q8_0":
        unit = 4
    elif name in ("q", "qs"):
        codes = api.unpacked(values.reshape(-1, 16), bits=4, run=16)
        values = np.uint8(codes[:, ::2] | codes[:, 1::2] << 4)
    return values.reshape(len(weights), -1, unit).transpose(1, 0, 2)


def transposed_input(values):
    """The host does this with a kernel of its own."""
    return np.pad(np.float16(values.T), ((0, 0), (0, -len(values) % TOKENS)))


class ImageProduct(Product):
    arithmetic = "f16_sums"
    tokens = (2, inf)
    terms = (32, 128)

    def refusal(self, op):
        return "its outputs are a multiple of 64" if op.outputs % 64 else super().refusal(op)

    def stored(self, op, device):
        image = {"image": api.Repacked(transposed_input, of="input")}
        return super().stored(op, device) | planes(self.form, transposed_plane) | image

    def launch(self, op, device, src0, src1, dst):
        tokens, padded = op.input[0], api.round_up(op.input[0], TOKENS)
        arguments = {name: name for name in planes(self.form)}
        arguments |= {"m": op.outputs, "n": padded, "k": op.terms, "n_no_padding": tokens}
        arguments["src1"] = api.Image("image", padded * op.terms // 4)
        # Not all of these kernels take an offset.
        arguments |= {"dst": api.SubBuffer("output", dst.offset), "offsetd": 0}
        size = padded // TOKENS, op.outputs // ROWS
        return Launch(size, () if size[1] % 128 else (1, 128), arguments)


KERNELS = [
    ImageProduct.in_format(
        form,
        f"kernel_gemm_noshuffle_{form}_f32",
        f"gemm_noshuffle_{form}_f32",
        "input=11x256:outputs=64",
    )
    for form in ("q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "iq4_nl", "iq4_xs")
]
