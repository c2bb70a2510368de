from ....reference.ops.reduce import Reduce
from ...capabilities import Capabilities
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Dispatch, Kernel
from ..reduction.lone_items import set_constants
from .tallies import EVERY_REDUCTION, tally_constants


class ReduceRef(Kernel[Reduce]):
    """One work item for each set."""

    name = "reduce_ref"
    op = Reduce
    key = EVERY_REDUCTION
    boundaries = {
        "input={}x3": (ITEM_GROUP_SIZE,),
        "input=2x3x2x3x4:axes=bzx": (),
        "input=5x20:mode=max:dtype=i8,u8,i16,bool": (),
    }

    def dispatch(self, op: Reduce, device: Capabilities) -> Dispatch:
        sets = set_constants(op, op.axes)
        step = one_item_each(self.name, sets["SETS"], device)
        return Dispatch([step], {**sets, **tally_constants(op)})
