from math import prod

from ....reference.ops.pooling import Pooling
from ....reference.tensors.dtypes import DATA_TYPES
from ....reference.tensors.layouts import DATA_LAYOUTS
from ...capabilities import Capabilities
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...codegen.windows import window_constants, windows
from ...kernel import Constants, Dispatch, Kernel
from ...key import Feature, Key

WINDOW_KEY = Key(
    dtypes=DATA_TYPES,
    layouts=DATA_LAYOUTS[4] + DATA_LAYOUTS[5],
    features=Feature.ANY_TENSOR | Feature.ACTIVATION,
)


def pooling_constants(op: Pooling) -> Constants:
    along = windows(op)
    return {
        "FINDS_MAXIMUM": op.mode == "max",
        "COUNTS_PADDING": op.mode == "average_padded",
        **{f"WINDOW_{axis.upper()}": window.taps for axis, window in along.items()},
        **window_constants(along),
    }


class PoolingRef(Kernel[Pooling]):
    """One work item for each output."""

    name = "pooling_ref"
    op = Pooling
    key = WINDOW_KEY
    boundaries = {
        "input=1x1x{}:window=3:padding=1": (ITEM_GROUP_SIZE,),
        "input=2x19x8x9:window=3x2:stride=2x3:dilation=1x2:padding=1x0x2x1:ceil=yes:mode=each": (),
        "input=2x3x4x5x6:window=2x3x2:stride=2x1x3:padding=1:mode=each": (),
    }

    def dispatch(self, op: Pooling, device: Capabilities) -> Dispatch:
        step = one_item_each(self.name, prod(op.output_shape), device)
        return Dispatch([step], pooling_constants(op))
