"""Picks the tiles and stages of a product on a matrix unit, by estimating each choice's time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ....reference.tensors.dtypes import DType
from ...capabilities import Capabilities
from ...codegen.intrinsics import build_options
from ...codegen.ptx import local_limit
from ...codegen.sizes import ceil_div
from ...key import Machine
from .contraction import Contraction
from .slice_sums import Grid

CHUNK_BYTES = 16
_LINE_BYTES = 128


@dataclass(frozen=True)
class Pipeline:
    """A work-group's tile, each warpgroup's blocks of 64 rows, and the ring's stages."""

    rows: int
    columns: int
    blocks: int
    stages: int = 1
    slices: int = 1

    @property
    def group_size(self) -> int:
        return 2 * self.rows // self.blocks

    @property
    def stage_bytes(self) -> int:
        return (self.rows + self.columns) * _LINE_BYTES

    @property
    def local_bytes(self) -> int:
        return self.stages * self.stage_bytes

    @property
    def is_long(self) -> bool:
        """Whether the ring can spare a stage for a product that is still running."""
        return self.stages > 3

    def ahead(self, steps: int, *, overlaps: bool) -> int:
        """The stages that are being filled at once."""
        return self.stages if self.stages >= steps else self.stages - 1 - overlaps

    def grid(self, product: Contraction, dtype: DType) -> Grid:
        depth = _LINE_BYTES // dtype.itemsize
        return Grid(product, self.rows, self.columns, depth, self.slices)


# Here and among the stage counts, a tie goes to the earlier.
SHAPES = (
    Pipeline(64, 32, 1),
    Pipeline(64, 64, 1),
    Pipeline(64, 128, 1),
    Pipeline(128, 64, 2),
    Pipeline(128, 64, 1),
    Pipeline(128, 128, 1),
    Pipeline(128, 128, 2),
    Pipeline(192, 128, 1),
    Pipeline(128, 256, 1),
    Pipeline(256, 128, 2),
)
_STAGE_COUNTS = (3, 8, 6, 5, 4, 2)

# The figures below are a least-squares fit to times on an NVIDIA H100, and serve every device.
# Copying a step's tiles takes longer than multiplying them, so only the copying counts.
_LINE_US = 1.59e-3
_STEP_US = 0.017
_DRAIN_US = 0.11  # more for each step that waits for its own product
_MEMORY_LATENCY_US = 0.97
_STORED_SUM_US = 6.1e-5
_START_US = 1.05
_LAUNCH_US = 6.0
_SLICE_SUM_US = 3.4e-6
_REGISTERS = 65536  # of one compute unit
_REGISTERS_BESIDE_SUMS = 48


def _local_bytes(device: Capabilities) -> int:
    return local_limit(build_options(Machine.MATRIX_UNIT, device), device.local_bytes)


def pipelines(product: Contraction, dtype: DType, device: Capabilities) -> Iterator[Pipeline]:
    """Every choice that the device can launch and in which each slice and stage has work."""
    room = _local_bytes(device)
    for shape in SHAPES:
        if shape.group_size <= min(device.max_group_size, device.max_group_extents[0]):
            for slices in shape.grid(product, dtype).slice_counts():
                steps = replace(shape, slices=slices).grid(product, dtype).steps
                for stages in dict.fromkeys(min(count, steps) for count in _STAGE_COUNTS):
                    # Drivers keep a little for themselves.
                    if stages * shape.stage_bytes < room:
                        yield replace(shape, stages=stages, slices=slices)


def _estimated_us(each: Pipeline, grid: Grid, compute_units: int, local_bytes: int) -> float:
    """The longer of a compute unit's work, and of its work-groups' waiting."""
    groups, steps = ceil_div(grid.groups, compute_units), grid.steps
    registers = each.group_size * (_REGISTERS_BESIDE_SUMS + each.blocks * each.columns // 2)
    resident = max(1, min(local_bytes // each.local_bytes, _REGISTERS // registers))
    step, storing = (each.rows + each.columns) * _LINE_US, each.rows * each.columns * _STORED_SUM_US
    lone_step = max(
        step + _STEP_US + _DRAIN_US * (not each.is_long),
        _MEMORY_LATENCY_US / each.ahead(steps, overlaps=each.is_long),
    )
    working = groups * (steps * step + storing)
    waiting = ceil_div(groups, resident) * (_START_US + steps * lone_step + storing)
    return max(working, waiting) + _LAUNCH_US * (each.slices > 1) + grid.sliced_sums * _SLICE_SUM_US


def ranked_pipelines(product: Contraction, dtype: DType, device: Capabilities) -> list[Pipeline]:
    """The likely fastest first. Where nothing fits, the smallest, for the selector to reject."""
    limits = device.compute_units, _local_bytes(device)
    ranked = sorted(
        pipelines(product, dtype, device),
        key=lambda each: _estimated_us(each, each.grid(product, dtype), *limits),
    )
    return ranked or [replace(SHAPES[0], stages=2)]
