from ....reference.ops.activation_layer import ActivationLayer
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.sizes import one_item_each
from ...codegen.strides import Strides
from ...codegen.vectors import Vectors
from ...kernel import Dispatch, Kernel, OpT, Priority
from ...key import Feature, Key


class VectorKernel(Kernel[OpT]):
    """One work item for each vector of neighbours in memory."""

    def output_strides(self, op: OpT) -> Strides:
        """By the input's axes."""
        return Strides.of(op.tensors["output"])

    def _vectors(self, op: OpT, device: Capabilities) -> Vectors:
        source = Strides.of(op.tensors["input"])
        return Vectors.over(op, device, OUTPUT=self.output_strides(op), INPUT=source)

    def validate(self, op: OpT, device: Capabilities) -> str | None:
        if self._vectors(op, device).width == 1:
            return "the input and the output have no aligned vectors in common"
        return None

    def priority(self, op: OpT, device: Capabilities) -> Priority:
        return Priority.P6

    def dispatch(self, op: OpT, device: Capabilities) -> Dispatch:
        vectors = self._vectors(op, device)
        return Dispatch([one_item_each(self.name, vectors.count, device)], vectors.constants())


class ActivationVectors(VectorKernel[ActivationLayer]):
    name = "activation_vectors"
    op = ActivationLayer
    key = Key(dtypes=FLOATS, features=Feature.ANY_TENSOR | Feature.ACTIVATION)
    boundaries = {"input=16x{}": (16, 128), "input=4x4x6x8,2x3x2x4x4": ()}
