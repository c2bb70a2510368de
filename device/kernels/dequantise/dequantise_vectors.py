from ....reference.ops.dequantise import Dequantise
from ..quantise.scales import ScaledVectors
from .dequantise_ref import DequantiseRef


class DequantiseVectors(ScaledVectors[Dequantise]):
    name = "dequantise_vectors"
    op = Dequantise
    key = DequantiseRef.key
