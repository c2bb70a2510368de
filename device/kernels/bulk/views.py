"""Tensors as bulk copies see them; see views.h."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.intrinsics import has_bulk_copies
from ...kernel import Dispatch, Step
from ..warps.fragments import CHUNK, STEP

RANK = 5
LINE_BYTES = 128
# Of a box along one axis, with its strides.
LONGEST_SIDE = 256
_LONGEST_STRIDE = 8
_LONGEST_AXIS = 2**30
_MAP_WORDS = 32
# The work-groups that a compute unit holds at once.
_MOST_RESIDENT = 32


class Dimension(NamedTuple):
    """Its coordinate is start + stride * (the index `name`) + dilation * (the index `tap`)."""

    name: str
    extent: int
    pitch: int
    start: int = 0
    stride: int = 1
    tap: str = ""
    dilation: int = 1


@dataclass(frozen=True)
class View:
    buffer: str
    origin: int
    # The first runs along the lines of a box.
    dimensions: Sequence[Dimension]

    def is_aligned(self, terms: int) -> bool:
        """Whether it lies in aligned runs of that many."""
        first, *others = self.dimensions
        pitches = (each.pitch for each in others if each.extent > 1)
        return first.pitch == 1 and not any(
            n % terms for n in (self.origin, first.extent, *pitches)
        )

    def refusal(self) -> str | None:
        """Why no box of it can be copied."""
        if not self.is_aligned(CHUNK):
            return f"its {self.buffer} does not lie in aligned runs of {CHUNK}"
        return self.excess()

    def excess(self) -> str | None:
        if len(self.dimensions) > RANK:
            return f"its {self.buffer} has over {RANK} separate axes"
        if any(each.stride > _LONGEST_STRIDE for each in self.dimensions):
            return f"a stride is over {_LONGEST_STRIDE}"
        is_long = any(
            max(d.extent, abs(d.start), d.dilation) > _LONGEST_AXIS for d in self.dimensions
        )
        return "an axis has over 2^30 elements" if is_long else None

    @property
    def _filled(self) -> list[Dimension]:
        return [*self.dimensions, *[Dimension("", 1, 0)] * (RANK - len(self.dimensions))]

    def literal(self, box: Mapping[str, int]) -> str:
        """A view_t. Its box has whole lines, and across them those sides or else 1."""
        filled = self._filled
        fields = (
            # A tensor map needs an aligned pitch even where there is no second element.
            [each.pitch if each.extent > 1 else CHUNK for each in filled],
            [each.extent for each in filled],
            [STEP, *(box.get(each.name, 1) for each in filled[1:])],
            [each.stride for each in filled],
        )
        lists = ("{" + ", ".join(map(str, values)) + "}" for values in fields)
        return f"((view_t){{{self.origin}, {', '.join(lists)}}})"

    def corner(self, index: Callable[[str], str]) -> str:
        """A place_t, given OpenCL C for each index."""
        coordinates = (
            f"(int)({d.start} + {d.stride} * {index(d.name)} + {d.dilation} * {index(d.tap)})"
            for d in self._filled
        )
        return f"((place_t){{{{{', '.join(coordinates)}}}}})"


def with_views(
    views: Mapping[str, tuple[View, Mapping[str, int]]], device: Capabilities, dispatch: Dispatch
) -> Dispatch:
    """Each is copied in a box of those sides, but the RESULT only if it is STAGED."""
    constants = dict(dispatch.constants)
    for number, (name, (view, box)) in enumerate(views.items()):
        constants |= {f"{name}_VIEW": view.literal(box), f"{name}_BUFFER": view.buffer}
        constants[f"{name}_MAP"] = number
    if not has_bulk_copies(device):
        return replace(dispatch, constants=constants)
    copied = (name for name in views if name != "RESULT" or constants["STAGED"])
    constants["FOR_EACH_VIEW(each)"] = " ".join(f"each({name})" for name in copied)
    describing = Step("describe_views", (1,), (1,), setup=True)
    acquiring = Step("acquire_views", (_MOST_RESIDENT * device.compute_units,), (1,), setup=True)
    return replace(
        dispatch,
        steps=[describing, acquiring, *dispatch.steps],
        constants=constants,
        scratch={**dispatch.scratch, "maps": Tensor((_MAP_WORDS * len(views),), DType.I32)},
    )
