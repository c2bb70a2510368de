"""Gated linear units, with the gate and the values in tensors of their own."""

from math import inf

from clverify.harness import api

from .wrapper import HALF_FUNCTION_OPTIONS, ROWS, Launch, Wrapper, is_call_of, key


class Glu(Wrapper):
    op = api.Glu
    build_options = HALF_FUNCTION_OPTIONS
    sources = ("input", "input_1")
    gate = ""
    is_limited = False
    up_offset = 0

    def refusal(self, op):
        if not is_call_of(op.gate, self.gate):
            return f"its gate is {self.gate}"
        if (op.limit < inf) != self.is_limited or op.up_offset != self.up_offset:
            return (
                f"it has {'a' if self.is_limited else 'no'} limit, and up_offset={self.up_offset}"
            )
        return "its rows are evenly spaced" if op.in_pad and len(op.input) > 2 else None

    def declared(self, op, device):
        if op.dtype == "f16":
            return super().declared(op, device)
        # The factors of gelu may be multiplied in any order, and each product of a denormal rounds.
        return api.Arithmetic.parse(["inexact_denormals"] if self.gate.startswith("gelu") else [])

    def launch(self, op, device, src0, src1, dst):
        width = device.group_size(512)
        arguments = {"ne00_off": 0, "ne10_off": 0, "limit": op.limit}
        arguments |= dict(zip(["alpha"], op.gate.parameters, strict=False))
        return Launch((src0.rows * width,), (width,), arguments)


_OF_GPT_OSS = {"gate": "quick_gelu", "is_limited": True, "up_offset": 1}
# The function, its example's keys, its facts, and whether its f16 form rounds the gate to f16.
_GATES = (
    ("geglu", "gate=gelu_tanh", {"gate": "gelu_tanh"}, True),
    ("geglu_erf", "gate=gelu", {"gate": "gelu"}, True),
    ("geglu_quick", "gate=quick_gelu@1.702", {"gate": "quick_gelu@1.702"}, True),
    ("reglu", "gate=relu", {"gate": "relu"}, False),
    ("swiglu", "gate=silu", {"gate": "silu"}, True),
    ("swiglu_clamp", "gate=silu:limit=7", {"gate": "silu", "is_limited": True}, False),
    ("swiglu_oai", "gate=quick_gelu@1.702:limit=7:up_offset=1", _OF_GPT_OSS, False),
)
KERNELS = [
    Glu.of(
        f"kernel_{function}{suffix}",
        "glu",
        f"input=3x600+3x600:{keys}:dtype={dtype}:in_pad=1",
        key=key(ROWS, "limit", "up_offset", dtypes=(dtype,)),
        arithmetic=["f16_steps"] if rounds and suffix else [],
        **facts,
    )
    for function, keys, facts, rounds in _GATES
    for dtype, suffix in (("f32", ""), ("f16", "_f16"))
]
