"""Picks the tiles and slices of attention_tensor_tiles.cl, by estimating each choice's time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

import numpy as np

from ....reference.ops.attention import Attention
from ...capabilities import Capabilities
from ...codegen.intrinsics import has_bulk_copies
from ...codegen.sizes import ceil_div, round_up
from ..bulk.crews import CREW_LINES, Crews
from ..bulk.views import LINE_BYTES
from ..warps.fragments import STEP, slowest, workers_for
from .rows import cache_count

_MOST_STAGES = 12
_SLICE_COUNTS = (1, 2, 3, 4, 5, 6, 8, 11, 16, 22, 32)
_REGISTERS_BESIDE_TILES = 28

# A least-squares fit to times on an NVIDIA H200, which serves every device.
_LAUNCH_US = 4.4
_RESIDENT_US = 9.5e-3
_JOB_US = 0.59
_STEP_US = 0.16
_LATENCY_US = 0.92
_LEAST_STAGES_AHEAD = 0.7
# For one crew: a key's term in a product, its weight, and scaling a column of the sums.
_TERM_US = 1.7e-5
_KEY_US = 2.9e-3
_RESCALING_US = 6.1e-4
# What is left of a crew's step if it overlaps, and what weighing takes from the other crews.
_OVERLAPPED_SHARE = 0.82
_WEIGHING_SHARE = 1.4
# Of a mean job, for which units idle at the end when the jobs differ.
_UNEVEN_SHARE = 0.42
_CACHE_BYTES_PER_US = 1.4e7
_MEMORY_BYTES_PER_US = 4.5e6
_RESULT_US = 1.1e-4
_SLICED_US = 1.2e-4
_JOIN_US = 1.1


@dataclass(frozen=True)
class Shape:
    crews: int
    keys: int
    slices: int = 1
    # The work-groups on a compute unit.
    resident: int = 1
    # Whether a crew weighs a tile's scores while it adds up the last tile's values.
    overlaps: bool = False


@dataclass(frozen=True)
class Schedule:
    op: Attention
    device: Capabilities
    can_stage: bool
    shape: Shape

    @cached_property
    def crews(self) -> Crews:
        return Crews(self.shape.crews, self.shape.resident, self.device)

    @property
    def lines(self) -> int:
        return CREW_LINES * self.shape.crews

    @property
    def columns(self) -> int:
        return round_up(self.op.value_size, 16)

    @cached_property
    def tile(self) -> tuple[int, int]:
        """Its heads and its queries. With more heads, its rows see more nearly the same keys."""
        op = self.op
        divisors = (n for n in range(min(op.group, self.lines), 0, -1) if op.group % n == 0)
        tiles = ((heads, min(op.queries, self.lines // heads)) for heads in divisors)
        return min(tiles, key=lambda tile: op.group // tile[0] * ceil_div(op.queries, tile[1]))

    @cached_property
    def tiles(self) -> int:
        heads, queries = self.tile
        return cache_count(self.op) * (self.op.group // heads) * ceil_div(self.op.queries, queries)

    @property
    def jobs(self) -> int:
        return self.tiles * self.shape.slices

    @property
    def workers(self) -> int:
        # Without bulk copies nothing runs ahead, so the device may as well deal out the jobs.
        most = self.device.compute_units * self.shape.resident
        most = most if has_bulk_copies(self.device) or self.device.is_cpu else self.jobs
        return workers_for(self.tiles, self.shape.slices, most, self.device)

    @cached_property
    def steps(self) -> tuple[float, int]:
        """The tiles of keys of a mean job, and of the longest."""
        op, queries = self.op, self.tile[1]
        blocks = np.unique(np.linspace(0, (op.queries - 1) // queries, 17).astype(np.int64))
        firsts = op.band(blocks * queries, op.cache_size)[0]
        stops = op.band(np.minimum((blocks + 1) * queries, op.queries) - 1, op.cache_size)[1]
        counts = np.maximum(1, -((firsts - stops) // (self.shape.keys * self.shape.slices)))
        return float(counts.mean()), int(counts.max())

    def _slab_bytes(self, lines: int, columns: int) -> int:
        return lines * ceil_div(columns, STEP) * LINE_BYTES

    @property
    def _stage_bytes(self) -> int:
        return self._slab_bytes(self.shape.keys, max(self.op.head_size, self.op.value_size))

    @cached_property
    def ring(self) -> tuple[int, int]:
        """Its stages, and the slabs in which results wait to be stored."""
        stages = self.can_stage and self.columns >= STEP and self.shape.slices == 1
        slabs = ceil_div(self.columns, STEP) if stages else 0
        if not has_bulk_copies(self.device):
            return 1, min(1, slabs)
        room = self.crews.room - self._slab_bytes(self.lines, self.op.head_size)
        slab = self.lines * LINE_BYTES
        staged = min(slabs, max(1, (room - 4 * self._stage_bytes) // slab))
        return min(_MOST_STAGES, (room - staged * slab) // self._stage_bytes), staged

    @property
    def tile_bytes(self) -> int:
        stages, staged = self.ring
        own = self._slab_bytes(self.lines, self.op.head_size) + staged * self.lines * LINE_BYTES
        return own + stages * self._stage_bytes

    @property
    def is_possible(self) -> bool:
        shape = self.shape
        held = self.columns // 2 + shape.keys // 2 + shape.overlaps * (shape.keys // 4 + 12)
        widest = max(shape.keys // 2, self.columns // 2 + 4)
        return (
            self.crews.fits
            and self.crews.hold(widest, held + _REGISTERS_BESIDE_TILES)
            and self.ring[0] >= (3 if has_bulk_copies(self.device) else 1)
            and self.tile_bytes <= self.crews.room
        )

    @property
    def _step_us(self) -> float:
        """Of the work-groups on one compute unit."""
        op, shape = self.op, self.shape
        crews = ceil_div(self.workers, self.device.compute_units) * shape.crews
        multiplying = shape.keys * (round_up(op.head_size, 16) + self.columns) * _TERM_US
        weighing = shape.keys * _KEY_US + self.columns * _RESCALING_US
        alone = multiplying + weighing + _STEP_US
        # A crew that overlaps holds one stage more, which then cannot be loading.
        ahead = max(1, self.ring[0] - 2) - shape.overlaps
        return slowest(
            alone * (_OVERLAPPED_SHARE if shape.overlaps else 1),
            crews * multiplying,
            crews * weighing * _WEIGHING_SHARE,
            self.workers * 2 * self._stage_bytes / _CACHE_BYTES_PER_US,
            _LATENCY_US / max(_LEAST_STAGES_AHEAD, ahead),
        )

    @property
    def estimated_us(self) -> float:
        op, shape, (mean, longest) = self.op, self.shape, self.steps
        rounds = ceil_div(self.jobs, self.workers)
        shared = self.jobs * mean / self.workers
        steps = rounds * mean if mean == longest else max(longest, shared + _UNEVEN_SHARE * mean)
        ending = _JOB_US + self.lines * self.columns * _RESULT_US
        if shape.slices > 1:
            ending += _JOIN_US + prod(self.tile) * op.value_size * shape.slices * _SLICED_US
        cache_bytes = 2 * cache_count(op) * op.cache_size * (op.head_size + op.value_size)
        working = slowest(steps * self._step_us, cache_bytes / _MEMORY_BYTES_PER_US)
        return _LAUNCH_US + _RESIDENT_US * (shape.resident - 1) + working + rounds * ending


def schedules(op: Attention, device: Capabilities, can_stage: bool) -> Iterator[Schedule]:
    """Every choice that the device can launch, and in which each crew and slice has work."""
    ways = product((1, 2), (True, False)) if has_bulk_copies(device) else [(1, False)]
    for (resident, overlaps), crews, keys in product(ways, (1, 2, 3), (128, 96, 64, 32)):
        whole = Schedule(op, device, can_stage, Shape(crews, keys, 1, resident, overlaps))
        if CREW_LINES * (crews - 1) >= op.group * op.queries or not whole.is_possible:
            continue
        for slices in _SLICE_COUNTS:
            # Slices are there to fill the device.
            if slices > 1 and (
                slices > whole.steps[1] or whole.tiles * slices > 8 * device.compute_units
            ):
                break
            yield Schedule(op, device, can_stage, Shape(crews, keys, slices, resident, overlaps))
