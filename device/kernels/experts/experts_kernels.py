from dataclasses import replace

from ....reference.ops.experts import Experts
from ....reference.tensors.dtypes import FLOATS
from ...codegen.formats import CODED_FORMATS
from ...key import ANY_FORMAT, Feature, Key
from ..formats.panels import Panels
from ..formats.plain import Plain
from ..formats.streams import Streams
from ..formats.tiles import Tiles

_KEY = Key(
    dtypes=FLOATS,
    layouts=("bf", "bfyx"),
    out_layouts=("bfyx",),
    weight_formats=ANY_FORMAT,
    features=(Feature.ANY_TENSOR | Feature.ACTIVATION, "packed_zero_points", "float_zero_points"),
)


class ExpertsRef(Plain[Experts]):
    """One work item for each output."""

    name = "experts_ref"
    op = Experts
    key = _KEY
    boundaries = {"input=2x20,2x2x1:outputs=33:experts=3:used=2": ()}


class ExpertsStreams(Streams[Experts]):
    name = "experts_streams"
    op = Experts
    key = _KEY
    boundaries = {
        "input=1x768,3x2x256:outputs=7:experts=5:used=2": (),
        "input=2x48:outputs=5:experts=3:weights=f32,f16:dtype=bf16": (),
        "input=2x33:outputs=5:experts=3:weights=bf16:dtype=f16": (),
        # With one expert, the rows share its weights.
        "input=11x64:outputs=6:experts=1": (),
    }


class ExpertsTiles(Tiles[Experts]):
    name = "experts_tiles"
    op = Experts
    key = _KEY
    boundaries = {
        # The pattern `crowded` gives one expert every token.
        "input={}x32:outputs=35:experts=3:used=2": (32,),
        "input=150x3x96:outputs=140:experts=4": (),
        "input=9x40:outputs=3:experts=130:used=4": (),
    }


class ExpertsPanels(Panels[Experts]):
    name = "experts_panels"
    op = Experts
    key = replace(_KEY, weight_formats=CODED_FORMATS)
    boundaries = {
        "input=2x256:outputs=37:experts=3:used=2:weights=q4_k": (),
        "input=2x2x32:outputs=17:experts=3:weights=q4_0": (),
    }
