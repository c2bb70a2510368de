from ....reference.ops.dequantise import Dequantise
from ....reference.tensors.dtypes import FLOATS
from ...key import Key
from ..quantise.scales import ANY_SCALES, ScaledElements


class DequantiseRef(ScaledElements[Dequantise]):
    name = "dequantise_ref"
    op = Dequantise
    key = Key(dtypes=Dequantise.dtypes, out_dtypes=FLOATS, features=ANY_SCALES)
