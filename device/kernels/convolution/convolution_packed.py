"""8-bit convolution on the layouts that keep features packed."""

from collections.abc import Mapping

from ....reference.ops.convolution import Convolution
from ...capabilities import Capabilities
from ...codegen.windows import Window, windows
from ...key import Feature, Key
from ..packed.packed_dots import IMAD, MMAD, PackedDots, Packing


def _key(packing: Packing) -> Key:
    return packing.key(
        Feature.ANY_CONVOLUTION & ~Feature.DEPTHWISE, ("bfyx", "byxf", *packing.layouts)
    )


def _boundaries(packing: Packing) -> dict[str, tuple[int, ...]]:
    features, outputs = packing.features, packing.outputs
    return {
        "input=2x{}x4x3:filters=5:window=3x2:padding=2x0x1x1": (features,),
        "input=3x35x5x6:filters={}:window=2x3:stride=2:dilation=2x1:padding=0x1x2x0": (outputs,),
        "input={}x9x3x3:filters=18:window=3": (4,),
        # Too few filters for a single vector store.
        "input=2x9x3x3:filters=1,2,3:window=2": (),
        "input=1x5x1x{}:filters=8:window=1": (128,),
        f"input=2x{2 * features}x3x4:filters={4 * outputs}:window=2:groups=2": (),
        f"input=1x{3 * features}x21:filters={3 * outputs}:window=17:split=3": (),
    }


class _Packed(PackedDots[Convolution]):
    op = Convolution

    def validate(self, op: Convolution, device: Capabilities) -> str | None:
        features, outputs = self.packing.features, self.packing.outputs
        if op.parts > 1 and (op.weights_shape[1] % features or op.filters // op.parts % outputs):
            return f"each group needs a multiple of {features} features and of {outputs} filters"
        return None

    def geometry(self, op: Convolution) -> tuple[int, Mapping[str, Window]]:
        return op.parts, windows(op)


class ConvolutionMmad(_Packed):
    name = "convolution_mmad"
    packing = MMAD
    key = _key(MMAD)
    boundaries = _boundaries(MMAD)


class ConvolutionImad(_Packed):
    name = "convolution_imad"
    packing = IMAD
    key = _key(IMAD)
    boundaries = _boundaries(IMAD)
