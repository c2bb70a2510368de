"""Drafts the geometry of a window that slides over spatial axes."""

from collections.abc import Callable, Sequence

from ...data.drafts import Draft, axis_names, drafted_rank
from ...data.random_shapes import joined
from ...tensors.tensor import Shape

# By name, the padding before and after an axis on which the window has that span.
_PADDINGS: dict[str, Callable[[int], tuple[int, int]]] = {
    "none": lambda span: (0, 0),
    "same": lambda span: ((span - 1) // 2, span // 2),
    "half": lambda span: (span // 2, span // 2),
    "one": lambda span: (1, 1),
    "full": lambda span: (span - 1, span - 1),
    "before": lambda span: (span // 2, 0),
    "after": lambda span: (0, span // 2),
}


def drafted_window(draft: Draft) -> tuple[Shape, dict[str, object]]:
    """The input's spatial extents, and the keys of a window that fits in them."""
    axes = axis_names(drafted_rank(draft, (4, 3, 5)))[2:]
    is_even = len(axes) == 1 or draft.choice("axes", ("alike", "differ")) == "alike"

    def by_axis(name: str) -> list[str]:
        return [name if is_even or axis == "width" else f"{name} in {axis}" for axis in axes]

    def counts(name: str, usual: Sequence[int]) -> list[int]:
        return [draft.count(each, usual) for each in by_axis(name)]

    window = counts("window", (1, 3, 2, 5, 4, 7, 11))
    if draft.choice("reach", ("short", "long")) == "long":
        window[-1] = draft.size("taps")
    stride, dilation = counts("stride", (1, 2, 3, 4)), counts("dilation", (1, 2, 3))
    spans = [(taps - 1) * step + 1 for taps, step in zip(window, dilation, strict=True)]
    kinds = (draft.choice(name, list(_PADDINGS)) for name in by_axis("padding"))
    sides = [_PADDINGS[kind](span) for kind, span in zip(kinds, spans, strict=True)]
    extents = []
    for axis, span, both in zip(axes, spans, sides, strict=True):
        size, least = draft.size(axis), span - sum(both)
        extents.append(size if size >= least else least + size - 1)
    lower, upper = zip(*sides, strict=True)
    keys = {"window": window, "stride": stride, "dilation": dilation, "padding": lower + upper}
    return tuple(extents), {name: joined(values) for name, values in keys.items()}
