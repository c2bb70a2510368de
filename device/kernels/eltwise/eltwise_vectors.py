from ....reference.ops.eltwise import Eltwise
from ....reference.tensors.dtypes import DATA_TYPES
from ...capabilities import Capabilities
from ...codegen.sizes import one_item_each
from ...codegen.strides import Strides
from ...codegen.vectors import Vectors
from ...kernel import Dispatch, Kernel, Priority
from ...key import Feature, Key
from .eltwise_ref import eltwise_constants


class EltwiseVectors(Kernel[Eltwise]):
    """One work item for each vector of neighbours in the output."""

    name = "eltwise_vectors"
    op = Eltwise
    key = Key(dtypes=DATA_TYPES, features=Feature.ANY_TENSOR | Feature.ACTIVATION)
    boundaries = {
        "input=16x{0}+16x{0}": (16, 128),
        "input=2x16x4x8+1x16x1x1,1x1x1+3x4x16,4x1x16+1x16x16+4x16x1": (),
        "input=2x3x2x4x4+2x3x2x4x4:mode=div,pow,max": (),
    }

    def priority(self, op: Eltwise, device: Capabilities) -> Priority:
        return Priority.P6

    def dispatch(self, op: Eltwise, device: Capabilities) -> Dispatch:
        inputs = {name.upper(): Strides.of(t).stretched() for name, t in op.input_tensors.items()}
        vectors = Vectors.over(op, device, OUTPUT=Strides.of(op.tensors["output"]), **inputs)
        step = one_item_each(self.name, vectors.count, device)
        return Dispatch([step], {**eltwise_constants(op), **vectors.constants()})
