"""8-bit fully connected on the layouts that keep features packed."""

from collections.abc import Mapping

from ....reference.ops.fully_connected import FullyConnected
from ...codegen.windows import Window
from ...key import Feature
from ..packed.packed_dots import IMAD, MMAD, PackedDots, Packing


def _boundaries(packing: Packing) -> dict[str, tuple[int, ...]]:
    return {
        "input=3x{}x2x3:outputs=5": (packing.features,),
        "input=2x70:outputs={}": (packing.outputs,),
        "input={}x9x1x2:outputs=20": (4,),
        "input=1x2100:outputs=9": (),
    }


class _Packed(PackedDots[FullyConnected]):
    op = FullyConnected

    def geometry(self, op: FullyConnected) -> tuple[int, Mapping[str, Window]]:
        return 1, dict.fromkeys("yx", Window())


class FullyConnectedMmad(_Packed):
    name = "fully_connected_mmad"
    packing = MMAD
    key = MMAD.key(Feature.ANY_LAYER, ("bf", "fb"))
    boundaries = _boundaries(MMAD)


class FullyConnectedImad(_Packed):
    name = "fully_connected_imad"
    packing = IMAD
    key = IMAD.key(Feature.ANY_LAYER, ("bf", "fb"))
    boundaries = _boundaries(IMAD)
