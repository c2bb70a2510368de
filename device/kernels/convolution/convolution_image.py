from math import prod

from ....reference.ops.convolution import Convolution
from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Tensor
from ...codegen.windows import window_constants, windows
from ...kernel import Constants
from ...key import Feature, Key
from ..images.layer import BLOCK, FEATURES, NC4HW4, ImageLayer, slices


class ConvolutionImage(ImageLayer[Convolution]):
    """A work item makes a few pixels of a row, and the sampler supplies the padding."""

    name = "convolution_image"
    op = Convolution
    key = Key(
        dtypes=(DType.F32, DType.F16),
        layouts=("bfyx", NC4HW4),
        weights_layouts=("oiyx",),
        features=FEATURES | Feature.DILATION,
    )
    boundaries = {
        "input=2x{0}x3x{0}:filters={0}:window=3:padding=1": (BLOCK,),
        "input=2x6x7x12:filters=7:window=3x2:stride=2:dilation=1x3:padding=2x-1x1x4": (),
    }

    def width(self, tensor: Tensor) -> int:
        return tensor.shape[-1]

    def weights_extents(self, op: Convolution) -> tuple[int, ...]:
        return op.input[1], slices(op.filters) * prod(op.window)

    def constants(self, op: Convolution) -> Constants:
        return window_constants(windows(op))
