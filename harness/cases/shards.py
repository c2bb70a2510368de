"""Deals a sweep's cases among the jobs of a CI matrix."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

from ...reference.errors import InputError, quoted
from ...reference.op import Op

MOST_SHARDS = 1024
# In operations: what building a case's kernels is worth, and what checking a byte is.
_BUILD_WORK = 10**9
_WORK_PER_BYTE = 250
# A shard takes a case that hashes to it while its work stays within this share of the mean.
_SLACK = 1.05


@dataclass(frozen=True)
class Shard:
    # From 1.
    number: int
    count: int

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
        if not parts or not 1 <= int(parts[1]) <= int(parts[2]) <= MOST_SHARDS:
            raise InputError(
                f"--shard {quoted(text)} is not valid; write I/N with I from 1 to N, as in 2/4, "
                f"and N up to {MOST_SHARDS}"
            )
        return cls(int(parts[1]), int(parts[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def of(self, cases: Sequence[Op]) -> list[Op]:
        """This shard's cases, in their order."""
        owners = _owners(cases, self.count)
        return [case for case in cases if owners[case.id] == self.number - 1]


def work_of(op: Op) -> int:
    return _BUILD_WORK + op.flops + _WORK_PER_BYTE * op.bytes_moved


def _owners(cases: Sequence[Op], count: int) -> dict[str, int]:
    """A function of the set of cases alone. The shards' sizes differ by one case at most.

    The costliest go first. Each goes where its id hashes to, or to the next shard with room, so one
    case more moves few of the others.
    """
    ranked = sorted((-work_of(op), sha256(op.id.encode()).digest(), op.id) for op in cases)
    least, larger_left = divmod(len(cases), count)
    mean = -sum(work for work, _, _ in ranked) / count
    sizes, loads, owners = [0] * count, [0] * count, {}

    def has_place(shard: int) -> bool:
        return sizes[shard] < least + (larger_left > 0)

    for negative_work, digest, name in ranked:
        home, work = int.from_bytes(digest[:8]), -negative_work
        nearby = ((home + step) % count for step in range(count))
        # Every place that a shard has still to fill will cost a build at least.
        roomy = (
            shard
            for shard in filter(has_place, nearby)
            if loads[shard] + work + (least - sizes[shard] - 1) * _BUILD_WORK <= _SLACK * mean
        )
        if (owner := next(roomy, None)) is None:
            owner = min(
                filter(has_place, range(count)), key=lambda s: loads[s] - sizes[s] * _BUILD_WORK
            )
        owners[name] = owner
        loads[owner] += work
        sizes[owner] += 1
        larger_left -= sizes[owner] > least
    return owners
