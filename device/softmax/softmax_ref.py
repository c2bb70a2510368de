from math import prod

from ...reference.softmax import Softmax
from ...reference.tensor import FLOATS
from ..capabilities import Capabilities
from ..kernel import Dispatch, Kernel
from ..placement import ALL_AXES
from ..sizes import ITEM_GROUP_SIZE, one_item_each
from ..support import Feature, Key


class SoftmaxRef(Kernel[Softmax]):
    """One work item for each set."""

    name = "softmax_ref"
    op = Softmax
    key = Key(dtypes=FLOATS, features=Feature.ANY_SOFTMAX)
    boundaries = {"input={}x3": (ITEM_GROUP_SIZE,), "input=2x5x4x3,2x3x2x3x4,3x1": ()}

    def dispatch(self, op: Softmax, device: Capabilities) -> Dispatch:
        sets = prod(op.input) // op.classes
        along = {f"CLASSES_ALONG_{axis.upper()}": axis in op.class_axes for axis in ALL_AXES}
        constants = {"SETS": sets, "CLASSES": op.classes, **along}
        return Dispatch([one_item_each(self.name, sets, device)], constants)
