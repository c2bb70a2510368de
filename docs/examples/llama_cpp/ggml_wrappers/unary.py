"""Functions of one element. Each has up to three forms: plain, on vectors of four, and on views."""

from math import prod

from clverify.harness import api

from .operands import is_contiguous
from .wrapper import (
    CONTIGUOUS,
    HALF_FUNCTION_OPTIONS,
    STRIDED,
    Launch,
    Wrapper,
    group_for_each_row,
    is_call_of,
    item_for_each,
    key,
)


class Unary(Wrapper):
    op = api.ActivationLayer
    may_overwrite = True
    activation = ""
    # The arguments that take its parameters.
    parameters = ()
    form = ""
    tests_its_index = False

    def refusal(self, op):
        if not is_call_of(op.activation, self.activation):
            return f"it computes {self.activation}"
        if self.form == "_nc" and is_contiguous(op.tensors["input"]):
            return "the host sends it only views"
        return "it takes whole vectors" if self.form == "_4" and prod(op.input) % 4 else None

    def launch(self, op, device, src0, dst):
        arguments = dict(zip(self.parameters, op.activation.parameters, strict=False), is_bf16=0)
        if self.form == "_nc":
            return group_for_each_row(src0, 64, **arguments)
        count = prod(op.input) // (4 if self.form else 1)
        if self.tests_its_index:
            return Launch((api.round_up(count, 64),), (64,), {"n": count})
        return item_for_each(count, **arguments)


_ALL, _DENSE, _SCALAR = ("", "_4", "_nc"), ("", "_4"), ("", "_nc")
_OF_HALVES = {"build_options": HALF_FUNCTION_OPTIONS}
# The file, the activation, the f32 and the f16 function that the host uses, their forms, and facts.
_FUNCTIONS = (
    ("abs", "abs", "abs_f32", "abs_f16", _ALL, {}),
    ("neg", "negative", "neg_f32", None, _ALL, {"tests_its_index": True}),
    ("exp", "exp", "exp_f32", None, _ALL, {"tests_its_index": True, **_OF_HALVES}),
    ("tanh", "hyperbolic_tan", "tanh_f32", None, _ALL, {}),
    ("softplus", "softrelu", "softplus_f32", "softplus_f16", _ALL, {}),
    ("sigmoid", "logistic", "sigmoid_f32", "sigmoid_f16", _SCALAR, {}),
    ("silu", "silu", "silu", "silu_f16", _ALL, {}),
    ("relu", "relu", "relu", None, ("",), {}),
    ("gelu", "gelu_tanh", "gelu", None, _DENSE, {}),
    ("gelu", "gelu", "gelu_erf", None, _DENSE, {}),
    ("gelu", "quick_gelu@1.702", "gelu_quick", None, _DENSE, {}),
    ("sqr", "square", "sqr_cont_f32", "sqr_cont_f16", _DENSE, {}),
    ("sqrt", "sqrt", "sqrt_cont_f32", "sqrt_cont_f16", _DENSE, {}),
    ("scale", "linear", "scale_f32", None, _DENSE, {"parameters": ("scale", "bias")}),
    ("clamp", "clamp", "clamp", None, _SCALAR, {"parameters": ("min", "max")}),
    *(
        ("unary_ext", activation, f"{stem}_f32", f"{stem}_f16", _ALL, {"defined_by": stem})
        for stem, activation in {
            **{"sgn": "sign", "elu": "elu@1", "floor": "floor", "ceil": "ceil"},
            **{"hardswish": "hard_swish", "hardsigmoid": "hard_sigmoid@0.16666667@0.5"},
        }.items()
    ),
)
_EXAMPLES = {"": "input=2x35", "_4": "input=3x100", "_nc": "input=3x70:in_pad=1"}


def _kernels(file, activation, in_f32, in_f16, forms, facts):
    call = f"{activation}@-0.5@2" if "parameters" in facts else activation
    for dtype, function in (("f32", in_f32), ("f16", in_f16)):
        for form in forms if function else ():
            own = key(STRIDED if form == "_nc" else CONTIGUOUS, "activation", dtypes=(dtype,))
            example = f"{_EXAMPLES[form]}:activation={call}:dtype={dtype}"
            given = {"key": own, "activation": activation, "form": form, **facts}
            yield Unary.of(f"kernel_{function}{form}", file, example, **given)


KERNELS = [kernel for row in _FUNCTIONS for kernel in _kernels(*row)]
