from ....reference.ops.fully_connected import FullyConnected
from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Tensor
from ...key import Key
from ..images.layer import BLOCK, FEATURES, NC4HW4, ImageLayer, slices


class FullyConnectedImage(ImageLayer[FullyConnected]):
    """A work item makes one pixel for a few batch items. The weights are an image buffer."""

    name = "fully_connected_image"
    op = FullyConnected
    key = Key(
        dtypes=(DType.F32, DType.F16),
        layouts=("bf", "bfyx", NC4HW4),
        out_layouts=("bf", NC4HW4),
        weights_layouts=("oi", "oiyx"),
        features=FEATURES,
    )
    boundaries = {"input={0}x{0}:outputs={0}": (BLOCK,), "input=5x6x2x3:outputs=7": ()}

    def width(self, tensor: Tensor) -> int:
        return tensor.size // tensor.shape[1]

    def weights_extents(self, op: FullyConnected) -> tuple[int, ...]:
        return (op.terms * slices(op.outputs),)
