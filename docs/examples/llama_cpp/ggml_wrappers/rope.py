"""Rotary embeddings. All batch items share their positions, so a case has one."""

from functools import partial

import numpy as np

from clverify.harness import api

from .wrapper import Wrapper, group_for_each_row, key

_ONE_ITEM = {"layouts": ("bfyx",), "features": api.Feature.OFFSET | api.Feature.PITCHES}
_FEATURES = ("order_bshd", "angles_base", "partial_rotation", "frequency_scale", "factors")
# A case has YaRN's ramp as `factors`, so the kernel's own is turned off.
_NO_RAMP = {"ext_factor": 0, "beta_fast": 32, "beta_slow": 1, "n_ctx_orig": 4096}


class Rope(Wrapper):
    op = api.Rope
    sources = ("input", "positions", "factors")
    may_overwrite = True

    def refusal(self, op):
        return "its heads are of whole pairs" if op.input[-1] % 2 else None

    def launch(self, op, device, src0, *others):
        angles = {"freq_base": op.base, "freq_scale": op.frequency_scale, **_NO_RAMP}
        sizes = {"n_dims": op.rotated, "n_offs": 0, "n_past": 0, "attn_factor": op.magnitude}
        return group_for_each_row(src0, min(64, src0.ne[0]), **angles, **sizes, **self.sections(op))

    def sections(self, op):
        return {}


class RopeInSections(Rope):
    """A token has four positions. As for text, they are equal."""

    def stored(self, op, device):
        return super().stored(op, device) | {"positions": api.Repacked(partial(np.tile, reps=4))}

    def sections(self, op):
        pairs = op.rotated // 2
        sizes = (pairs - 2 * (pairs // 3), pairs // 3, pairs // 3, 0)
        return {"sections": sizes, "is_imrope": 0, "offset1": 0}


_KINDS = {
    "norm": (Rope, "neighbours"),
    "neox": (Rope, "halves"),
    "multi": (RopeInSections, "halves"),
}
KERNELS = [
    family.of(
        f"kernel_rope_{kind}_{dtype}",
        "rope",
        f"input=1x5x2x80:order=bshd:pairs={pairs}:rotated=64:angles=base:factors=yes:dtype={dtype}",
        key=key(_ONE_ITEM, *_FEATURES, "magnitude", f"pairs_{pairs}", dtypes=(dtype,)),
    )
    for kind, (family, pairs) in _KINDS.items()
    for dtype in ("f32", "f16")
]
