"""What the kernels that take blocks of rows share; see rows.h."""

from math import gcd

from ....reference.ops.attention import Attention
from ...capabilities import Capabilities
from ...codegen.intrinsics import shuffles_in
from ...codegen.placement import Placement
from ...codegen.sizes import ceil_div
from .logits import logit_constants

# A block's queries are in local memory, and its sums in registers.
_LARGEST_HEAD = 640


def too_wide(op: Attention) -> str | None:
    is_wide = max(op.head_size, op.value_size) > _LARGEST_HEAD
    return f"a head has over {_LARGEST_HEAD} elements" if is_wide else None


def cache_rows(op: Attention) -> int:
    return op.group * op.queries


def cache_count(op: Attention) -> int:
    return op.input[0] * op.cache_heads


def vector_width(op: Attention, most: int, *tensors: str) -> int:
    """The widest aligned vector along a head of each of those."""
    chosen = [op.tensors[name] for name in tensors]
    widths = (gcd(each.shape[-1], Placement(each).vector_width("x", most)) for each in chosen)
    return gcd(*widths)


def row_constants(
    op: Attention, device: Capabilities, *, rows: int, teams: int, lanes: int
) -> dict[str, int | float | str]:
    """For a work-group of `teams`, each with `rows` rows and `lanes` work items."""
    return {
        **logit_constants(op),
        "CACHE_ROWS": cache_rows(op),
        "BLOCK_ROWS": rows * teams,
        "BLOCKS": ceil_div(cache_rows(op), rows * teams),
        "SET_WIDTH": rows,
        "TEAMS": teams,
        "LANES": lanes,
        "ACROSS_SETS": False,
        "SHUFFLES": shuffles_in(device, teams * lanes),
    }
