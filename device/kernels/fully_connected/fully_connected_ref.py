from math import prod

from ....reference.ops.fully_connected import FullyConnected
from ....reference.tensors.dtypes import DATA_TYPES
from ....reference.tensors.layouts import ALL_LAYOUTS, ALL_WEIGHTS_LAYOUTS, DATA_LAYOUTS
from ...capabilities import Capabilities
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Dispatch
from ...key import Feature, Key
from ..affine.centring import Centring, with_affine


class FullyConnectedRef(Centring[FullyConnected]):
    """One work item for each output."""

    name = "fully_connected_ref"
    op = FullyConnected
    key = with_affine(
        Key(
            dtypes=DATA_TYPES,
            layouts=ALL_LAYOUTS,
            out_layouts=DATA_LAYOUTS[2],
            weights_layouts=ALL_WEIGHTS_LAYOUTS,
            features=Feature.ANY_LAYER,
        )
    )
    boundaries = {
        "input=1x9:outputs={}": (ITEM_GROUP_SIZE,),
        "input=5x35x2x3,17x60,2x3x2x2x3:outputs=19": (),
    }

    def channel(self, op: FullyConnected) -> str:
        return "o"

    def dispatch(self, op: FullyConnected, device: Capabilities) -> Dispatch:
        return Dispatch([one_item_each(self.name, prod(op.output_shape), device)])
