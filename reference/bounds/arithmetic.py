"""The arithmetic that an implementation may declare in place of plain IEEE f32."""

from collections.abc import Iterable
from enum import Flag, auto
from typing import Self

from ..errors import choose


class Arithmetic(Flag):
    STANDARD = 0
    # Products and partial sums of floats may be rounded to f16.
    F16_SUMS = auto()
    # The three native parts below, together.
    NATIVE_MATH = auto()
    # f16 denormals may become zero, as f32 ones always may.
    FLUSH_TO_ZERO = auto()
    # The order of summation may change from run to run, as it does with atomics.
    UNORDERED = auto()
    # Products are aligned for adding as if an f16 denormal were as large as the smallest normal.
    TENSOR_CORES = auto()
    # OpenCL's embedded profile: any rounding or function may err twice as much.
    EMBEDDED = auto()
    # Nothing is promised of an element that meets NaN or infinity, or comes near overflow.
    FINITE_ONLY = auto()
    # An f16 result that overflows may be the largest finite one.
    SATURATING_F16 = auto()
    # A denormal result may be off by as much as the smallest normal number.
    INEXACT_DENORMALS = auto()
    # An integer result that lies midway goes to the even neighbour, and not away from zero.
    TIES_TO_EVEN = auto()
    # An f16 batch norm with given statistics uses its epsilon as it is, however small.
    PLAIN_EPSILON = auto()
    # gelu is the approximation by way of tanh.
    TANH_GELU = auto()
    # An activation errs by a few roundings of 1, however small its result.
    APPROXIMATE_ACTIVATIONS = auto()
    # Softmax is exp(x - logsumexp(x)), or scales its logits before it subtracts their maximum.
    SOFTMAX_BY_LOG = auto()
    # A mean divides each term before it adds it.
    SCALED_TERMS = auto()
    # A window's sum comes from the last one's, by adding and subtracting.
    SLIDING_SUMS = auto()
    # The variance is the mean of the squares less the square of the mean.
    ONE_PASS_VARIANCE = auto()
    # A convolution works on transformed tiles.
    WINOGRAD = auto()
    FFT = WINOGRAD
    # The operands of products may be cut to 11 bits, or to 8.
    TF32_OPERANDS = auto()
    BF16_OPERANDS = auto()
    # Sums are made in f32, but the result of each step may be rounded to f16, as before a bias.
    F16_STEPS = auto()
    # Functions have the limits that OpenCL gives them under -cl-unsafe-math-optimizations.
    RELAXED_MATH = auto()
    # These may be the `native_` or `half_` ones: roots; other functions; division.
    NATIVE_SQRT = auto()
    NATIVE_FUNCTIONS = auto()
    NATIVE_DIVIDE = auto()
    # As `f16_steps`, with bf16.
    BF16_STEPS = auto()
    # Attention rounds its probabilities to f16, or to bf16, before they meet the values.
    F16_PROBABILITIES = auto()
    BF16_PROBABILITIES = auto()
    # A product with quantised weights first quantises blocks of its input to 8 bits.
    INT8_ACTIVATIONS = auto()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(str(flag.name).lower() for flag in self)

    def allows(self, any_of: "Arithmetic") -> bool:
        implied = NATIVE_PARTS if Arithmetic.NATIVE_MATH in self else Arithmetic.STANDARD
        return bool((self | implied) & any_of)

    @classmethod
    def parse(cls, names: str | Iterable[str] | Self | None) -> Self:
        """From names in a list or between commas."""
        if isinstance(names, cls):
            return names
        listed = filter(None, names.split(",")) if isinstance(names, str) else names or ()
        known = {name.lower(): flag for name, flag in cls.__members__.items() if flag}
        declared = cls(0)
        for name in map(str, listed):
            declared |= known[choose(name.strip().lower().replace("-", "_"), known, "arithmetic")]
        return declared


NATIVE_PARTS = Arithmetic.NATIVE_SQRT | Arithmetic.NATIVE_FUNCTIONS | Arithmetic.NATIVE_DIVIDE
# Patterns are drawn differently under these, and under no others.
SHAPES_DATA = Arithmetic.F16_SUMS | Arithmetic.FINITE_ONLY

# The other options for mathematics allow only what the standard bounds already do.
_OF_BUILD_OPTIONS = {
    "-cl-finite-math-only": Arithmetic.FINITE_ONLY,
    "-cl-unsafe-math-optimizations": Arithmetic.FINITE_ONLY | Arithmetic.RELAXED_MATH,
    "-cl-fast-relaxed-math": Arithmetic.FINITE_ONLY | Arithmetic.RELAXED_MATH,
}


def implied_by(build_options: Iterable[str]) -> Arithmetic:
    implied = Arithmetic.STANDARD
    for word in " ".join(build_options).split():
        implied |= _OF_BUILD_OPTIONS.get(word, Arithmetic.STANDARD)
    return implied
