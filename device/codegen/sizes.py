"""Arithmetic on work sizes."""

from ...reference.tensors.dtypes import DType
from ..capabilities import Capabilities
from ..kernel import Step

ITEM_GROUP_SIZE = 128


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple


def next_power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def evenly(count: int, most: int) -> int:
    """The smallest size that covers `count` in as few pieces as `most` does."""
    return ceil_div(count, ceil_div(count, most))


def widest_vector(dtype: DType, device: Capabilities) -> int:
    """A CPU's registers hold 16 floats, and a GPU loads 16 bytes at once."""
    return 16 if device.is_cpu else 16 // dtype.itemsize


def local_size_of(count: int, device: Capabilities) -> int:
    """clDNN's choice for its reference kernels: the largest divisor up to 32."""
    most = min(32, device.max_group_size, device.max_group_extents[0])
    return next(size for size in range(most, 0, -1) if count % size == 0)


def one_item_each(function: str, count: int, device: Capabilities, *, setup: bool = False) -> Step:
    """A launch of at least `count` work items; the kernel retires the surplus."""
    group = device.group_size(ITEM_GROUP_SIZE)
    return Step(function, (round_up(count, group),), (group,), setup)
