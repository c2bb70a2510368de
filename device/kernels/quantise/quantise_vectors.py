from ....reference.ops.quantise import Quantise
from .quantise_ref import QuantiseRef
from .scales import ScaledVectors


class QuantiseVectors(ScaledVectors[Quantise]):
    name = "quantise_vectors"
    op = Quantise
    key = QuantiseRef.key
