"""One work item takes a whole set; see sets.h."""

from math import prod

from ....reference.op import Op


def set_constants(op: Op, member_axes: str) -> dict[str, int]:
    extents = zip(op.tensors["input"].axes, op.input, strict=True)
    members = prod(extent for axis, extent in extents if axis in member_axes)
    return {
        "SETS": prod(op.input) // members,
        "MEMBERS": members,
        **{f"MEMBERS_ALONG_{axis.upper()}": axis in member_axes for axis in "bfzyx"},
    }
