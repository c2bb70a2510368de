"""Fully connected with weights in another type or format than the input's."""

from dataclasses import replace

from ....reference.ops.fully_connected import FullyConnected
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.formats import CODED_FORMATS
from ...codegen.sizes import ITEM_GROUP_SIZE
from ...key import ANY_FORMAT, Feature, Key
from ..formats.panels import Panels
from ..formats.plain import Plain
from ..formats.products import DecodingKernel
from ..formats.streams import Streams
from ..formats.tiles import Tiles

FORMATS_KEY = Key(
    dtypes=FLOATS,
    layouts=("bf",),
    out_layouts=("bf", "fb"),
    weights_layouts=("oi",),
    weight_formats=ANY_FORMAT,
    features=(Feature.FLOAT_LAYER, "packed_zero_points", "float_zero_points"),
)


class _Formats(DecodingKernel[FullyConnected]):
    op = FullyConnected
    key = FORMATS_KEY

    def validate(self, op: FullyConnected, device: Capabilities) -> str | None:
        return super().validate(op, device) if op.weights else "the weights have the input's type"


class FullyConnectedFormatsRef(_Formats, Plain[FullyConnected]):
    name = "fully_connected_formats_ref"
    key = replace(FORMATS_KEY, layouts=("bf", "fb"))
    boundaries = {"input=1x40:outputs={}:weights=int4": (ITEM_GROUP_SIZE,)}


class FullyConnectedStreams(_Formats, Streams[FullyConnected]):
    name = "fully_connected_streams"
    boundaries = {
        # Rows of three blocks start at every alignment that a format has.
        "input=2x768:outputs=7:weights=q2_k,q3_k,q4_k,q5_k,q6_k,iq4_xs": (),
        "input=3x96:outputs=6:weights=q4_0,q4_1,q5_0,q5_1,q8_0,iq4_nl,mxfp4": (),
        "input=1x100:outputs=9:weights=int2,int4,int8:group=16:zero_points=packed": (),
        "input=5x48:outputs=3:weights=f16,bf16": (),
        "input=3x33:outputs=5:weights=f32:dtype=f16": (),
        # Each lane takes several pieces, and the rows need several teams.
        "input=19x9216:outputs=10:weights=q4_0": (),
        # More terms than a 16-bit counter holds.
        "input=1x65792:outputs=2:weights=q4_k": (),
    }


class FullyConnectedDecodedTiles(_Formats, Tiles[FullyConnected]):
    name = "fully_connected_decoded_tiles"
    boundaries = {
        "input={0}x64:outputs={0}:weights=q8_0": (32,),
        "input=300x70:outputs=270:weights=int4:group=16": (),
    }


class FullyConnectedPanels(_Formats, Panels[FullyConnected]):
    name = "fully_connected_panels"
    key = replace(FORMATS_KEY, weight_formats=CODED_FORMATS)
    boundaries = {
        # The streams' cases bring every format. Here a panel is partial, and so is a run.
        "input=1x40:outputs=17:weights=int4:group=16:zero_points=float": (),
        # The last block of rows, the last item's panels and the last chunk of terms are partial.
        "input=11x1952:outputs=150:weights=q4_0": (),
        # A group that spans several runs.
        "input=1x300:outputs=20:weights=int8:group=128": (),
    }
