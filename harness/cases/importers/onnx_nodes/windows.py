"""The keys of a sliding window, from the attributes that convolutions and pools share."""

from collections.abc import Sequence

from .....reference.errors import InputError
from .....reference.tensors.tensor import Shape
from .reading import Reading


def steps_of(node: Reading, extents: Shape, window: Sequence[int]) -> tuple[list[int], list[int]]:
    """The strides and the dilations."""
    ones = [1] * len(window)
    stride, dilation = node.get("strides") or ones, node.get("dilations") or ones
    fits = len(extents) == len(window) == len(stride) == len(dilation)
    if not fits or list(window) != (node.get("kernel_shape") or list(window)):
        raise InputError("its window does not fit its input")
    return stride, dilation


def shared_out(totals: Sequence[int], *, more_after: bool) -> list[int]:
    """Each axis's padding in two halves: all the leading ones, then all the trailing ones."""
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return less + more if more_after else more + less


def window_keys(node: Reading, extents: Shape, window: Sequence[int]) -> dict[str, object]:
    stride, dilation = steps_of(node, extents, window)
    padding, mode = node.get("pads") or [0], node.get("auto_pad", "NOTSET")
    if mode in ("SAME_UPPER", "SAME_LOWER"):
        totals = [
            max(0, (n - 1) // s * s + (k - 1) * d + 1 - n)
            for n, k, s, d in zip(extents, window, stride, dilation, strict=True)
        ]
        padding = shared_out(totals, more_after=mode == "SAME_UPPER")
    elif mode == "VALID":
        padding = [0]
    elif mode not in ("NOTSET", ""):
        node.refuse("auto_pad")
    return {"window": list(window), "stride": stride, "dilation": dilation, "padding": padding}
