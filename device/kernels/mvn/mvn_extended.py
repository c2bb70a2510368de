from dataclasses import replace

from ....reference.ops.mvn import Mvn
from ...capabilities import Capabilities
from ...codegen.strides import Strides
from ...kernel import Dispatch
from ..norms.operands import along_last_axis, vector_strides
from ..reduction.slices import sliced_dispatch
from ..reduction.teams import Teams, TeamSizes
from .mvn_cooperative import MvnCooperative
from .mvn_extended_ref import MvnExtendedRef, needs_nothing_more


def _grouped(strides: Strides, size: int) -> Strides:
    """With f counting the groups, and a further axis, c, the features within one."""
    pitch = strides.pitches["f"]
    return replace(
        strides,
        extents={**strides.extents, "f": strides.extents["f"] // size, "c": size},
        pitches={**strides.pitches, "f": pitch * size, "c": pitch},
        fastest_first=strides.fastest_first.replace("f", "cf"),
    )


class MvnExtended(MvnCooperative):
    """Teams of lanes for what `mvn_cooperative` lacks, such as groups and a residual."""

    name = "mvn_extended"
    key = MvnExtendedRef.key
    boundaries = {
        "input=2x12x4x8,1x6x40x41:groups=3:scale_shift=feature:mean_inv_var=yes": (),
        "input=2x8x3x2x3:groups=2": (),
        "input=3x130,2x3x4200:residual=yes:bias=yes": (),
        "input=8x33:residual=yes:sum=no:scale_shift=scale_only": (),
        "input=3x8x2x5:axis=byx:epsilon_on=deviation:mean_inv_var=yes": (),
    }

    def validate(self, op: Mvn, device: Capabilities) -> str | None:
        return needs_nothing_more(op) or super().validate(op, device)

    def dispatch_variant(self, op: Mvn, device: Capabilities, variant: TeamSizes) -> Dispatch:
        operands = {name.upper(): Strides.of(op.tensors[name]) for name in ("input", "output")}
        operands |= vector_strides(op, scale=op.scale_shape, bias=along_last_axis(op))
        axes = op.tensors["input"].axes
        sets = [1 if axis in op.set_axes else n for axis, n in zip(axes, op.input, strict=True)]
        members = op.set_axes
        if op.groups > 1:
            operands = {n: _grouped(at, op.input[1] // op.groups) for n, at in operands.items()}
            sets[1], members = op.groups, members.replace("f", "c")
        for name, at in vector_strides(op, mean=tuple(sets)).items():
            operands[name] = replace(at, pitches={**at.pitches, "c": 0})
        return sliced_dispatch(
            Teams.of(op, members, device, variant, **operands),
            device,
            {"EPSILON": op.epsilon, "EPSILON_ON_DEVIATION": op.epsilon_on == "deviation"},
            summing=("measure_slices",),
            sums=("slice_sums", "slice_squares"),
            last=self.name,
        )
