"""Picks the tiles, slices and stages of bulk_tiles.cl, by estimating each choice's time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product as combinations
from math import prod

from ...capabilities import Capabilities
from ...codegen.intrinsics import has_bulk_copies
from ...codegen.sizes import ceil_div, round_up
from ..warps.fragments import STEP, slowest, workers_for
from .boxed import Boxed, boxes_in
from .crews import CREW_LINES, Crews
from .views import LINE_BYTES

_SLAB = 64
_MOST_STAGES = 12
# Crews, and the blocks of each.
_LEFT_SIDES = ((1, 1), (2, 1), (3, 1), (2, 2))
_RIGHT_SIDES = range(16, 257, 16)
_SLICE_COUNTS = (2, 3, 4, 6, 8, 12, 16)
_REGISTERS_BESIDE_SUMS = 44

# A least-squares fit to times on an NVIDIA H200, which serves every device.
_LAUNCH_US = 4.9
_JOB_US = 0.12
_STEP_US = 0.049
_LATENCY_US = 0.11
# For a block in one step.
_COLUMN_US = 9.9e-4
_DECODING_US = 0.17
# What decoding takes from the other crews.
_DECODING_SHARE = 0.19
_LOCAL_BYTES_PER_US = 3.4e5
_CACHE_BYTES_PER_US = 2.1e7
_MEMORY_BYTES_PER_US = 4.6e6
# For one result.
_STAGED_US = 6.0e-5
_UNSTAGED_US = 1.6e-4
_SLICED_US = 7.2e-5
_JOIN_US = 0.89


@dataclass(frozen=True)
class Shape:
    crews: int
    # Of 64 lines, for each crew.
    blocks: int
    # The lines on the right.
    lines: int
    slices: int = 1


@dataclass(frozen=True)
class Task:
    product: Boxed
    device: Capabilities
    can_stage: bool
    # Of one column's codes in one step. With them, the columns are on the left.
    code_bytes: int = 0

    @cached_property
    def least_bytes(self) -> int:
        """Of the operands."""
        views = self.product.source, self.product.factor
        source, factor = (prod(each.extent for each in view.dimensions) for view in views)
        return 2 * source + factor * (self.code_bytes or LINE_BYTES) // STEP


@dataclass(frozen=True)
class Schedule:
    task: Task
    shape: Shape

    @cached_property
    def crews(self) -> Crews:
        return Crews(self.shape.crews, 1, self.task.device)

    @property
    def left_lines(self) -> int:
        return CREW_LINES * self.shape.crews * self.shape.blocks

    @property
    def result_size(self) -> tuple[int, int]:
        """Rows and columns."""
        sides = self.left_lines, self.shape.lines
        return sides[::-1] if self.task.code_bytes else sides

    @cached_property
    def box(self) -> dict[str, int]:
        product, (rows, columns) = self.task.product, self.result_size
        (column, extent), term = next(iter(product.columns.items())), next(iter(product.depth))
        return product.row_box(rows) | {column: min(columns, extent), term: STEP}

    @property
    def last_starts(self) -> dict[str, int]:
        """For the indices along which the last box overlaps the one before, instead of the end.

        Bulk copies take several times as long for lines outside a tensor.
        """
        product, box = self.task.product, self.box
        if not has_bulk_copies(self.task.device):
            return {}
        indices = {**product.rows, **({} if self.task.code_bytes else product.columns)}
        sides = ((name, extent, box.get(name, 1)) for name, extent in indices.items())
        return {name: n - side for name, n, side in sides if n > side and n % side}

    @cached_property
    def counts(self) -> tuple[int, int, int, int]:
        """Groups; tiles on the left and on the right; steps."""
        product = self.task.product
        kinds = product.groups, product.rows, product.columns, product.depth
        groups, left, right, steps = (boxes_in(indices, self.box) for indices in kinds)
        left, right = (right, left) if self.task.code_bytes else (left, right)
        return groups, left, right, steps

    @property
    def tiles(self) -> int:
        groups, left, right, _ = self.counts
        return groups * left * right

    @property
    def workers(self) -> int:
        device = self.task.device
        return workers_for(self.tiles, self.shape.slices, device.compute_units, device)

    @property
    def rounds(self) -> int:
        return ceil_div(self.tiles * self.shape.slices, self.workers)

    @property
    def slice_steps(self) -> int:
        return ceil_div(self.counts[3], self.shape.slices)

    @property
    def stage_bytes(self) -> int:
        product, lines = self.task.product, self.shape.lines
        right = product.source if self.task.code_bytes else product.factor
        lines = round_up(lines, _SLAB) if product.is_across(right) else lines
        return self.left_lines * (self.task.code_bytes or LINE_BYTES) + lines * LINE_BYTES

    @cached_property
    def ring(self) -> tuple[int, int]:
        """Its stages, and the slabs in which results wait to be stored."""
        (rows, columns), room = self.result_size, self.crews.room
        slabs = ceil_div(columns, _SLAB) if self.task.can_stage and columns >= _SLAB else 0
        if not has_bulk_copies(self.task.device):
            return 1, min(1, slabs)
        wanted = min(_MOST_STAGES, self.slice_steps * self.rounds + 1)
        spare = room - min(4, wanted) * self.stage_bytes
        staged = min(slabs, max(1, spare // (rows * LINE_BYTES)))
        return min(wanted, (room - staged * rows * LINE_BYTES) // self.stage_bytes), staged

    @property
    def tile_bytes(self) -> int:
        stages, staged = self.ring
        return stages * self.stage_bytes + staged * self.result_size[0] * LINE_BYTES

    @property
    def is_possible(self) -> bool:
        shape = self.shape
        held = shape.blocks * (shape.lines // 2 + 20 * bool(self.task.code_bytes))
        return (
            self.crews.fits
            and self.crews.hold(shape.lines // 2 + 4, held + _REGISTERS_BESIDE_SUMS)
            and self.ring[0] >= (2 if has_bulk_copies(self.task.device) else 1)
            and self.tile_bytes <= self.crews.room
        )

    @property
    def _step_us(self) -> float:
        shape = self.shape
        blocks, is_coded = shape.crews * shape.blocks, bool(self.task.code_bytes)
        multiplying = shape.lines * _COLUMN_US
        decoding = is_coded * _DECODING_US
        # The tensor cores read both sides from local memory again for each block.
        read = blocks * (shape.lines + (0 if is_coded else CREW_LINES)) * LINE_BYTES
        return slowest(
            blocks * (multiplying + decoding * _DECODING_SHARE),
            (read + self.stage_bytes) / _LOCAL_BYTES_PER_US,
            shape.blocks * (multiplying + decoding) + _STEP_US,
            self.stage_bytes * self.workers / _CACHE_BYTES_PER_US,
            _LATENCY_US / max(1, self.ring[0] - 1),
        )

    @property
    def estimated_us(self) -> float:
        shape, (rows, columns) = self.shape, self.result_size
        each_result = _STAGED_US if self.ring[1] else _UNSTAGED_US
        ending = _JOB_US + rows * columns * each_result
        if shape.slices > 1:
            ending += _JOIN_US + rows * columns * (shape.slices + 1) * _SLICED_US
        stepping = self.rounds * self.slice_steps * self._step_us
        reading = self.task.least_bytes / _MEMORY_BYTES_PER_US
        return _LAUNCH_US + slowest(stepping, reading) + self.rounds * ending


def schedules(task: Task) -> Iterator[Schedule]:
    """Every choice that the device can launch, and in which each crew and slice has work."""
    product = task.product
    sizes = prod(product.rows.values()), next(iter(product.columns.values()))
    left, right = sizes[::-1] if task.code_bytes else sizes
    for (crews, blocks), lines in combinations(_LEFT_SIDES, _RIGHT_SIDES):
        if blocks * lines > _RIGHT_SIDES[-1]:
            continue
        is_needed = CREW_LINES * (crews - 1) * blocks < left and lines - _RIGHT_SIDES.step < right
        whole = Schedule(task, Shape(crews, blocks, lines))
        if is_needed and whole.is_possible:
            yield whole
            # Slices are there to fill the device.
            most = min(whole.counts[3], 2 * task.device.compute_units // whole.tiles)
            sliced = (replace(whole.shape, slices=n) for n in _SLICE_COUNTS if n <= most)
            yield from (Schedule(task, shape) for shape in sliced)
