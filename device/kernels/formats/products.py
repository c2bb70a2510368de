"""What the kernels of products with formatted weights share; see products.h."""

from math import prod
from typing import TypeVar

from ....reference.ops.shared.formatted_weights import FormattedWeights
from ...capabilities import Capabilities
from ...codegen.formats import PIECE, missing_decoder
from ...kernel import Constants, Kernel

FormattedT = TypeVar("FormattedT", bound=FormattedWeights)


def rows_of(op: FormattedWeights) -> int:
    return prod(op.output_shape[:-1])


def matrices_of(op: FormattedWeights) -> int:
    return prod(op.weights_shape[:-2])


def input_constants(op: FormattedWeights) -> Constants:
    """For an input in logical order."""
    return {"ALIGNED_INPUT": not op.in_pad and op.input[-1] % PIECE == 0}


class DecodingKernel(Kernel[FormattedT]):
    def validate(self, op: FormattedT, device: Capabilities) -> str | None:
        return missing_decoder(op)
