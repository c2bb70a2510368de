from ....reference.ops.quantise import Quantise
from ....reference.tensors.dtypes import DType
from ...key import Key
from .scales import ANY_SCALES, ScaledElements


class QuantiseRef(ScaledElements[Quantise]):
    name = "quantise_ref"
    op = Quantise
    key = Key(
        dtypes=Quantise.dtypes, out_dtypes=(DType.U8, DType.I8, DType.I16), features=ANY_SCALES
    )
