"""Arithmetic on work sizes."""

from .capabilities import Capabilities
from .kernel import Step

ITEM_GROUP_SIZE = 128


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple


def next_power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def one_item_each(function: str, count: int, device: Capabilities, *, setup: bool = False) -> Step:
    """A launch of at least `count` work items; the kernel retires the surplus."""
    group = device.group_size(ITEM_GROUP_SIZE)
    return Step(function, (round_up(count, group),), (group,), setup)
