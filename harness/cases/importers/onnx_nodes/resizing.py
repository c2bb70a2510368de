"""Resize, and its forerunner Upsample."""

from math import floor, prod
from typing import NamedTuple

import numpy as np

from .....reference.errors import InputError
from ..shapes import MOST_AXES, stretches
from .chains import Term, run
from .reading import NodeMapping, Reading, axis_of


class Change(NamedTuple):
    """Of one axis."""

    size: int
    scale: float = 1
    start: float = 0
    end: float = 1


def _by_scale(extent: int, scale: float) -> Change:
    return Change(floor(np.float32(extent) * np.float32(scale)), scale)


def _resized(data: Term, changes: dict[int, Change], *, has_scales: bool, **keys: object) -> Term:
    changes = {axis: each for axis, each in changes.items() if each != Change(data.shape[axis])}
    if not changes:
        return data
    shape = tuple(changes[axis].size if axis in changes else n for axis, n in enumerate(data.shape))
    outer, runs = data.shape[:2], [[axis] for axis in range(2, data.rank)]
    if (first := min(changes)) < 2 or data.rank > MOST_AXES:
        outer, runs = (prod(data.shape[:first]), 1), stretches(range(first, data.rank), changes)
    if len(runs) > MOST_AXES - 2:
        raise InputError("it resizes along more than three axes")
    extents = [prod(data.shape[axis] for axis in axes) for axes in runs]
    spatial = [changes.get(axes[0], Change(n)) for axes, n in zip(runs, extents, strict=True)]
    size, scale, start, end = zip(*spatial, strict=True)
    if keys.get("coordinates") == "tf_crop_and_resize":
        keys["roi"] = start + end
    elif has_scales:
        keys["scale"] = scale
    result = run("resize", data.reshaped((*outer, *extents)), reads={}, size=size, **keys)
    return result.reshaped(shape)


def _upsample(node: Reading) -> Term:
    """Also Resize in opset 10."""
    data, scales = node.operand(), node.numbers(1, "scales") or []
    changes = {n: _by_scale(*each) for n, each in enumerate(zip(data.shape, scales, strict=True))}
    keys = {"mode": node["mode"].removeprefix("bi"), "coordinates": "asymmetric"}
    if keys["mode"] == "nearest":
        if min(scales) < 1 < max(scales):
            raise InputError("it shrinks one axis and stretches another, which round differently")
        keys["rounding"] = "ceil" if min(scales) < 1 else "floor"
    return _resized(data, changes, has_scales=True, **keys)


def _changes(node: Reading, extents: list[int]) -> tuple[list[Change], bool]:
    """And whether their scales are other than the ratios of their sizes."""
    scales, sizes = node.numbers(2), node.numbers(3)
    policy = node.get("keep_aspect_ratio_policy", "stretch")
    if not sizes:
        return [_by_scale(*each) for each in zip(extents, scales or (), strict=True)], True
    if policy == "stretch":
        return [Change(size) for size in sizes], False
    ratios = (size / extent for size, extent in zip(sizes, extents, strict=True))
    scale = {"not_larger": min, "not_smaller": max}[policy](ratios)
    return [Change(floor(extent * scale + 0.5), scale) for extent in extents], True


def _resize(node: Reading) -> Term:
    if node.opset < 11:
        return _upsample(node)
    data, mode, coordinates = node.operand(), node["mode"], node["coordinate_transformation_mode"]
    axes = [axis_of(axis, data.rank) for axis in node.get("axes") or range(data.rank)]
    changes, has_scales = _changes(node, [data.shape[axis] for axis in axes])
    # Each of these matters only in some modes.
    node.ignore(1, "extrapolation_value", "nearest_mode", "cubic_coeff_a", "exclude_outside")
    keys = {"mode": mode, "coordinates": coordinates}
    if mode == "nearest":
        keys["rounding"] = node["nearest_mode"]
    else:
        keys |= {name: bool(node.get(name)) for name in ("exclude_outside", "antialias")}
    if mode == "cubic":
        keys["cubic_a"] = node["cubic_coeff_a"]
    if coordinates == "tf_crop_and_resize":
        if has_scales:
            raise InputError("it crops, and has scales in place of sizes")
        roi, keys["extrapolation"] = node.numbers(1) or [], node["extrapolation_value"]
        ends = zip(changes, roi[: len(axes)], roi[len(axes) :], strict=True)
        changes = [each._replace(start=start, end=end) for each, start, end in ends]
    return _resized(data, dict(zip(axes, changes, strict=True)), has_scales=has_scales, **keys)


MAPPINGS: dict[str, NodeMapping] = {"Resize": _resize, "Upsample": _upsample}
