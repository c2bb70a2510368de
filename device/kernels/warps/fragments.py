"""The key, the constants and the scratch of fragments.h and slices.h."""

from dataclasses import replace

from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.intrinsics import matrix_unit
from ...codegen.sizes import one_item_each
from ...kernel import Constants, Dispatch
from ...key import Key, Machine
from ..tiles.contraction import in_floats

HALVES = (DType.F16, DType.BF16)
# The terms in 16 bytes, and in one step of a product.
CHUNK, STEP = 8, 64
# Of the weights, in one fragment.
BLOCK_COLUMNS = 16


def in_halves(key: Key, machine: Machine) -> Key:
    return replace(in_floats(key, HALVES), machine=machine)


def fragment_constants(dtype: DType, device: Capabilities) -> Constants:
    return {"HAS_MMA": bool(matrix_unit(device)), "IS_BF16": dtype is DType.BF16}


def exchange_bytes(items: int, device: Capabilities) -> int:
    return 0 if matrix_unit(device) else 16 * items


def workers_for(tiles: int, slices: int, most: int, device: Capabilities) -> int:
    """The work-groups that share those jobs, in which a tile's slices lie `tiles` apart."""
    return min(tiles * slices, most) if slices == 1 or matrix_unit(device) else tiles


def slowest(*times: float) -> float:
    """The time of works that overlap. Those that take nearly as long as the longest delay it."""
    return float(sum(each**4 for each in times) ** 0.25)


def with_counters(count: int, device: Capabilities, dispatch: Dispatch) -> Dispatch:
    if not count or not matrix_unit(device):
        return dispatch
    clearing = one_item_each("clear_counters", count, device, setup=True)
    scratch = {**dispatch.scratch, "counters": Tensor((count,), DType.I32)}
    return replace(dispatch, steps=[clearing, *dispatch.steps], scratch=scratch)
