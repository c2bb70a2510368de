from ....reference.ops.dequantise import Dequantise
from ....reference.tensors.dtypes import FLOATS
from ...key import Key
from ..quantise.scales import ANY_SCALES, ScaledVectors


class DequantiseVectors(ScaledVectors[Dequantise]):
    name = "dequantise_vectors"
    op = Dequantise
    key = Key(dtypes=Dequantise.dtypes, out_dtypes=FLOATS, features=ANY_SCALES)
