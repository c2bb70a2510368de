from ....reference.ops.permute import Permute
from ....reference.tensors.dtypes import ALL_TYPES, DATA_TYPES
from ...key import Feature, Key
from ..reorder.reorder_exact import CastKernel
from .permute_fast import Renaming


class PermuteExact(Renaming, CastKernel[Permute]):
    name = "permute_exact"
    key = Key(
        dtypes=tuple(each for each in ALL_TYPES if each not in DATA_TYPES),
        features=Feature.SAME_TYPES,
    )
    boundaries = {
        "input=5x7:order=fb": (),
        "input=2x5x3x16:order=byfx": (),
        "input=2x3x4x2x4:order=zbfyx": (),
    }
