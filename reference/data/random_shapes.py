"""Draws the shapes of random cases."""

from collections.abc import Iterable
from random import Random
from typing import TypeAlias

# Draws cases, where `patterns.Random` draws their data.
Dice: TypeAlias = Random

# Around the widths of vectors and tiles.
SIZES = (1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 31, 32, 33, 64, 65)
SMALL = (1, 2, 3, 4, 5, 8)
OUTPUT_COUNTS = (*SIZES, 130, 300)


def joined(values: Iterable[int]) -> str:
    return "x".join(map(str, values))


def random_shape(rng: Dice, least_rank: int = 2) -> list[int]:
    rank = rng.choice([rank for rank in (2, 3, 4, 4, 4, 5) if rank >= least_rank])
    if rank == 2:
        return [rng.choice((*SIZES, 130)), rng.choice((*SIZES, 128, 300, 1100))]
    spatial = SMALL if rank == 5 else (*SMALL, 9, 12, 16)
    return [rng.choice(SMALL), rng.choice(SIZES), *(rng.choice(spatial) for _ in range(rank - 2))]
