"""A case in the making: free sizes and choices, from which an op works out its keys."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from ..tensors.tensor import AXES, Shape

_AXIS_NAMES = {"b": "batch", "f": "features", "z": "depth", "y": "height", "x": "width"}
# The sizes that count independent problems.
BATCH_SIZES = frozenset(("batch", "heads", "blocks"))
INPUT_COUNTS = (2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 17, 33)


class Draft(Protocol):
    """Asked twice for one name, it gives one answer. The first of some options is the plainest."""

    def size(self, name: str) -> int:
        """From 1 to as large as can be afforded."""

    def count(self, name: str, usual: Sequence[int]) -> int:
        """A small number: one of these, or another that the implementation hints at."""

    def choice(self, name: str, options: Sequence[str]) -> str: ...


def axis_names(rank: int) -> list[str]:
    return [_AXIS_NAMES[axis] for axis in AXES[rank]]


def drafted_rank(draft: Draft, ranks: Iterable[int] = (2, 4, 3, 5)) -> int:
    return int(draft.choice("rank", list(map(str, ranks))))


def drafted_shape(draft: Draft, ranks: Iterable[int] = (2, 4, 3, 5)) -> Shape:
    return tuple(map(draft.size, axis_names(drafted_rank(draft, ranks))))


def named_extents(shape: Shape) -> Mapping[str, int]:
    return dict(zip(axis_names(len(shape)), shape, strict=True))
