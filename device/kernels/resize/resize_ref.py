from math import prod

from ....reference.ops.resize import COORDINATES, Resize
from ....reference.tensors.dtypes import ALL_TYPES
from ...capabilities import Capabilities
from ...codegen.sizes import one_item_each
from ...kernel import Dispatch, Kernel
from ...key import Feature, Key
from .sampling import sampling_constants

SPATIAL_LAYOUTS = ("bfyx", "byxf", "bfzyx")
ANY_FILTER = (
    Feature.ANY_TENSOR | Feature.ACTIVATION,
    *("linear", "cubic", "exclude_outside", "antialias", *COORDINATES),
)


class ResizeRef(Kernel[Resize]):
    """One work item for each output."""

    name = "resize_ref"
    op = Resize
    key = Key(
        dtypes=ALL_TYPES,
        layouts=(*SPATIAL_LAYOUTS, "yxfb", "fyxb"),
        features=(*ANY_FILTER, "nearest"),
    )
    boundaries = {
        "input=2x3x5x4:size=7x9": (),
        "input=2x2x3x4x5:size=5x3x7:mode=linear": (),
        "input=1x2x6x7x8:size=6x8x9:mode=linear,nearest:coordinates=tf_crop_and_resize"
        ":roi=-0.3x1.2x-0.2x1.1x-0.2x1.3:extrapolation=3": (),
        "input=1x2x40x23:size=3x4:mode=cubic:antialias=yes": (),
    }

    def dispatch(self, op: Resize, device: Capabilities) -> Dispatch:
        step = one_item_each(self.name, prod(op.output_shape), device)
        return Dispatch([step], sampling_constants(op))
