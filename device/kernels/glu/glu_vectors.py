from dataclasses import replace

from ....reference.ops.glu import Glu
from ...capabilities import Capabilities
from ...kernel import Dispatch
from ..activation.activation_vectors import VectorKernel
from .glu_ref import GluRef, gate_constants


class GluVectors(VectorKernel[Glu]):
    name = "glu_vectors"
    op = Glu
    key = GluRef.key
    boundaries = {
        "input=16x{0}+16x{0}": (128,),
        "input=4x4x6x8+4x4x6x8,2x3x2x4x4+2x3x2x4x4": (),
    }

    def dispatch(self, op: Glu, device: Capabilities) -> Dispatch:
        plain = super().dispatch(op, device)
        return replace(plain, constants={**plain.constants, **gate_constants(op)})
