from ....reference.ops.fully_connected_grad_input import FullyConnectedGradInput
from ....reference.tensors.dtypes import FLOATS
from ....reference.tensors.layouts import PLAIN_WEIGHTS_LAYOUTS
from ...capabilities import Capabilities
from ...codegen.sizes import local_size_of
from ...kernel import Dispatch, Kernel, Step
from ...key import Feature, Key


class GradInputRef(Kernel[FullyConnectedGradInput]):
    """One work item for each element of the gradient."""

    name = "fully_connected_grad_input_ref"
    op = FullyConnectedGradInput
    key = Key(dtypes=FLOATS, weights_layouts=PLAIN_WEIGHTS_LAYOUTS, features=Feature.ANY_TENSOR)
    boundaries = {
        "input=1x{}x2x3:outputs=7": (32,),
        "input=3x5x2x2x3,6x10:outputs=9": (),
    }

    def dispatch(self, op: FullyConnectedGradInput, device: Capabilities) -> Dispatch:
        b, f, *spatial = op.input
        z, y, x = (1, 1, 1, *spatial)[-3:]
        return Dispatch([Step(self.name, (b * f, x, y * z), (local_size_of(b * f, device), 1, 1))])
