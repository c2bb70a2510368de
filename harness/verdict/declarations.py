"""The declarations that a failure may be told of, and how each is put into words."""

from typing import NamedTuple

from ...reference.bounds.arithmetic import Arithmetic


class Declaration(NamedTuple):
    flag: Arithmetic
    # What an implementation that needs it does. `{off}` is how far it is off.
    symptom: str
    # Where it rounds to fewer bits than f32 has: their number.
    bits: int | None = None


# Each table has the narrowest first.

OF_EXTREMES = (
    Declaration(Arithmetic.SATURATING_F16, "clamps f16 results to 65504"),
    Declaration(Arithmetic.TENSOR_CORES, "adds f16 denormals coarsely, as tensor cores do"),
    Declaration(Arithmetic.FLUSH_TO_ZERO, "takes f16 denormals for zero"),
    Declaration(Arithmetic.FINITE_ONLY, "is off beside NaN, infinity or overflow"),
    Declaration(Arithmetic.INEXACT_DENORMALS, "is off in denormal results"),
)
OF_PRECISION = (
    Declaration(
        Arithmetic.APPROXIMATE_ACTIVATIONS,
        "has a small absolute error, as an approximated function has",
    ),
    Declaration(Arithmetic.SOFTMAX_BY_LOG, "{off}, as exp(x - logsumexp(x)) is"),
    Declaration(
        Arithmetic.ONE_PASS_VARIANCE,
        "cancels where the mean is far from zero, as a one-pass variance does: a real weakness",
    ),
    Declaration(Arithmetic.SCALED_TERMS, "{off}, as when terms are divided before they are added"),
    Declaration(Arithmetic.SLIDING_SUMS, "{off}, as when a window's sum comes from the last one's"),
    Declaration(Arithmetic.F16_PROBABILITIES, "{off}, as with probabilities in f16", 11),
    Declaration(Arithmetic.RELAXED_MATH, "{off}, as with -cl-fast-relaxed-math"),
    # It leaves attention's scores alone, and so allows less than rounding those to 11 bits does.
    Declaration(Arithmetic.BF16_PROBABILITIES, "{off}, as with probabilities in bf16", 8),
    Declaration(Arithmetic.F16_STEPS, "{off}, as when steps are rounded to f16", 11),
    Declaration(Arithmetic.TF32_OPERANDS, "{off}, as with TF32", 11),
    Declaration(Arithmetic.WINOGRAD, "{off}, as with Winograd or FFT convolution"),
    Declaration(Arithmetic.NATIVE_SQRT, "{off}, as with native_rsqrt", 11),
    Declaration(Arithmetic.NATIVE_FUNCTIONS, "{off}, as with native_exp and its kin", 11),
    Declaration(Arithmetic.BF16_OPERANDS, "{off}, as with bf16 operands", 8),
    Declaration(Arithmetic.BF16_STEPS, "{off}, as when steps are rounded to bf16", 8),
    Declaration(Arithmetic.INT8_ACTIVATIONS, "{off}, as when the input is quantised to 8 bits", 7),
    Declaration(Arithmetic.NATIVE_DIVIDE, "{off}, as with native_divide", 11),
    Declaration(Arithmetic.F16_SUMS, "{off}, as when sums are held in f16", 11),
)
# These do not widen a bound, and so stand outside that order.
OTHERS = (
    Declaration(Arithmetic.TIES_TO_EVEN, "rounds ties to even"),
    Declaration(Arithmetic.PLAIN_EPSILON, "does not raise epsilon to 7e-5"),
    Declaration(Arithmetic.TANH_GELU, "computes the tanh form of gelu"),
    Declaration(Arithmetic.UNORDERED, "differs between runs within its bound, as with atomics"),
)

# Their bounds allow a little everywhere, so they count only on data that has denormals.
FOR_DENORMALS = Arithmetic.TENSOR_CORES | Arithmetic.FLUSH_TO_ZERO
# On some data, what these allow is no small error.
CANCELLING = (
    Arithmetic.ONE_PASS_VARIANCE
    | Arithmetic.SLIDING_SUMS
    | Arithmetic.APPROXIMATE_ACTIVATIONS
    | Arithmetic.WINOGRAD
)
# On long sums or a large mean, their bounds hold any result at all.
MAY_ALLOW_ANYTHING = Arithmetic.F16_SUMS | Arithmetic.NATIVE_DIVIDE
