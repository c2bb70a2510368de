from math import prod
from pathlib import Path

from ....reference.ops.fully_connected_grad_weights import FullyConnectedGradWeights
from ....reference.tensors.dtypes import FLOATS
from ....reference.tensors.layouts import ALL_WEIGHTS_LAYOUTS
from ...capabilities import Capabilities
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Dispatch, Kernel, Step
from ...key import Feature, Key

BIAS_SOURCE = Path(__file__).with_name("sum_bias_grad.cl")


def bias_steps(op: FullyConnectedGradWeights, device: Capabilities) -> list[Step]:
    return [one_item_each("sum_bias_grad", op.outputs, device)] * (op.bias == "feature")


class GradWeightsRef(Kernel[FullyConnectedGradWeights]):
    """One work item for each element of either gradient."""

    name = "fully_connected_grad_weights_ref"
    op = FullyConnectedGradWeights
    key = Key(
        dtypes=FLOATS,
        out_layouts=(),
        weights_layouts=ALL_WEIGHTS_LAYOUTS,
        features=Feature.ANY_TENSOR,
    )
    boundaries = {
        "input=3x1:outputs={}": (ITEM_GROUP_SIZE,),
        "input=4x35x2x3,3x2x2x2x3:outputs=19": (),
    }

    @property
    def source_files(self) -> tuple[Path, ...]:
        return (*super().source_files, BIAS_SOURCE)

    def dispatch(self, op: FullyConnectedGradWeights, device: Capabilities) -> Dispatch:
        step = one_item_each(self.name, prod(op.output_shape), device)
        return Dispatch([step, *bias_steps(op, device)])
