from ...reference.activation_layer import ActivationLayer
from ...reference.tensor import FLOATS
from ..capabilities import Capabilities
from ..kernel import Dispatch, Kernel, Priority
from ..placement import ALL_AXES, Placement
from ..sizes import one_item_each
from ..support import Feature, Key
from ..walk import Walk


class ActivationVectors(Kernel[ActivationLayer]):
    """One work item for each vector of neighbours in memory."""

    name = "activation_vectors"
    op = ActivationLayer
    key = Key(dtypes=FLOATS, features=Feature.ANY_TENSOR | Feature.ACTIVATION)
    boundaries = {"input=16x{}": (16, 128), "input=4x4x6x8,2x3x2x4x4": ()}

    def _vectors(self, op: ActivationLayer, device: Capabilities) -> tuple[Walk, int]:
        places = {name.upper(): Placement(op.tensors[name]) for name in ("output", "input")}
        elements = Walk.over(ALL_AXES, **places)
        widest = 16 if device.is_cpu else 16 // op.dtype.numpy.itemsize
        widths = (elements.vector_width(name, at.offset, [], widest) for name, at in places.items())
        return elements, min(widths)

    def validate(self, op: ActivationLayer, device: Capabilities) -> str | None:
        if self._vectors(op, device)[1] == 1:
            return "the input and the output have no aligned vectors in common"
        return None

    def priority(self, op: ActivationLayer, device: Capabilities) -> Priority:
        return Priority.P6

    def dispatch(self, op: ActivationLayer, device: Capabilities) -> Dispatch:
        elements, width = self._vectors(op, device)
        places = {f"{name}_ELEMENT(i)": elements.expression(name) for name in ("INPUT", "OUTPUT")}
        step = one_item_each(self.name, elements.size // width, device)
        return Dispatch([step], {"WIDTH": width, **places})
