from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product as combinations

from ....reference.bounds.arithmetic import Arithmetic
from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.intrinsics import WARP, matrix_unit
from ...codegen.sizes import ceil_div
from ...kernel import Dispatch, OpT, Priority, Step, TunableKernel
from ..tiles.contraction import Contraction, of_tensor_cores
from ..tiles.streams import StreamingKernel
from .fragments import (
    BLOCK_COLUMNS,
    STEP,
    exchange_bytes,
    fragment_constants,
    slowest,
    with_counters,
    workers_for,
)

_MOST_ROWS = 32
_TUNED_STREAMS = 16
_WARP_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16)
_SLICE_COUNTS = (1, 2, 3, 4, 6, 8, 16)
# Of one compute unit.
_REGISTERS, _MOST_WARPS = 65536, 64

# A least-squares fit to times on an NVIDIA H200, which serves every device.
_LAUNCH_US = 4.2
_JOB_US = 0.083
_WARP_US = 0.013
_LATENCY_US = 0.43
_MEMORY_BYTES_PER_US = 4.0e6
_UNIT_BYTES_PER_US = 5.3e4
# For one step on a busy compute unit. A lone warp takes that many times as long.
_DECODING_US = 7.9e-3
_OCTET_US = 0.012
_ROW_US = 4.5e-4
_LONE_WARP_FACTOR = 7.3
# For a warp's share of one sum.
_SUM_US = 3.8e-6
_JOIN_US = 0.82
_COUNTING_US = 0.033
_SLICED_US = 0.27


@dataclass(frozen=True)
class Stream:
    # Of 16 columns.
    blocks: int
    # Those of a work-group, which share its sums, as its slices do.
    warps: int
    slices: int
    # The steps whose weights a warp loads at once.
    burst: int

    @property
    def items(self) -> int:
        return WARP * self.warps

    @property
    def columns(self) -> int:
        return BLOCK_COLUMNS * self.blocks

    def tiles(self, product: Contraction) -> int:
        return product.groups.size * ceil_div(product.columns.size, self.columns)

    def slice_steps(self, product: Contraction) -> int:
        return ceil_div(product.depth.size, STEP * self.slices)

    def turns(self, product: Contraction) -> int:
        return ceil_div(self.slice_steps(product), self.warps * self.burst)

    def registers(self, product: Contraction, block_bytes: int) -> int:
        octets = ceil_div(product.rows.size, 8)
        of_step = self.blocks * ceil_div(block_bytes, 4 * WARP) + 8 * octets
        return 28 + self.burst * of_step + 4 * self.blocks * octets

    def local_bytes(self, product: Contraction, device: Capabilities) -> int:
        sums = self.warps * product.rows.size * (self.columns + 4)
        return 4 * sums + exchange_bytes(self.items, device)


class TensorStreams(StreamingKernel[OpT], TunableKernel[OpT, Stream]):
    """For a few rows: warps load the weights once, as they lie, and feed the tensor cores."""

    most_rows = _MOST_ROWS

    @staticmethod
    def boundaries_of(case: str) -> dict[str, tuple[int, ...]]:
        """`case` has a place for each of `rows`, `columns` and `depth`."""
        return {
            case.format(rows="{}", columns=24, depth=72): (8,),
            case.format(rows=_MOST_ROWS, columns=136, depth=128): (),
            # Several turns of several warps, and slices.
            case.format(rows=1, columns=8, depth=8200): (),
        }

    def priority(self, op: OpT, device: Capabilities) -> Priority:
        # Without a matrix unit it is there to be verified.
        return Priority.P1 if matrix_unit(device) else Priority.P9

    def declared(self, op: OpT, device: Capabilities) -> Arithmetic:
        return of_tensor_cores(device)

    def block_bytes(self, op: OpT) -> int:
        """Of 16 columns of the weights, in one step."""
        return 2 * BLOCK_COLUMNS * STEP

    def streams(self, op: OpT, device: Capabilities) -> Iterator[Stream]:
        """Every choice that the device can launch, and in which each warp has work."""
        product, block_bytes = self.contraction(op), self.block_bytes(op)
        steps, most_items = ceil_div(product.depth.size, STEP), device.group_size(512)
        widths = (4,) if self.runs_along_columns(op) else (1, 2, 4)
        for blocks, warps, burst in combinations(widths, _WARP_COUNTS, (1, 2, 3, 4)):
            whole = Stream(blocks, warps, 1, burst)
            if (
                whole.items > most_items
                or whole.registers(product, block_bytes) > min(220, _REGISTERS // whole.items)
                or whole.local_bytes(product, device) >= device.local_bytes
            ):
                continue
            # Slices are there to fill the device.
            most = max(1, _MOST_WARPS * device.compute_units // (whole.tiles(product) * warps))
            for slices in (n for n in _SLICE_COUNTS if n <= most):
                each = Stream(blocks, warps, slices, burst)
                has_work = warps * slices <= steps and warps * slices * (burst - 1) < steps
                if has_work and (slices - 1) * each.slice_steps(product) < steps:
                    yield each

    def variants(self, op: OpT, device: Capabilities) -> Iterable[Stream]:
        product, block_bytes = self.contraction(op), self.block_bytes(op)
        ranked = sorted(
            self.streams(op, device),
            key=lambda each: _estimated_us(each, product, block_bytes, device.compute_units),
        )
        return ranked[:_TUNED_STREAMS] or [Stream(4, 1, 1, 1)]

    def dispatch_variant(self, op: OpT, device: Capabilities, variant: Stream) -> Dispatch:
        product, slices = self.contraction(op), variant.slices
        tiles = variant.tiles(product)
        constants = {
            **self.stream_constants(op),
            **fragment_constants(op.dtype, device),
            "BLOCKS": variant.blocks,
            "WARPS": variant.warps,
            "BURST": variant.burst,
            "TURNS": variant.turns(product),
            "STEPS": ceil_div(product.depth.size, STEP),
            "SLICES": slices,
            "SLICE_STEPS": variant.slice_steps(product),
            "STORING_ITEMS": variant.items,
        }
        groups = workers_for(tiles, slices, tiles * slices, device)
        step = Step(self.name, (groups * variant.items,), (variant.items,))
        sums = Tensor((tiles * slices * product.rows.size * variant.columns,), DType.F32)
        scratch = {"slice_sums": sums} if slices > 1 else {}
        dispatch = Dispatch([step], constants, scratch, variant.local_bytes(product, device))
        return with_counters(tiles if slices > 1 else 0, device, dispatch)


def _estimated_us(each: Stream, product: Contraction, block_bytes: int, units: int) -> float:
    rows, tiles = product.rows.size, each.tiles(product)
    groups = ceil_div(tiles * each.slices, units)
    by_registers = _REGISTERS // each.registers(product, block_bytes) // each.items
    waves = ceil_div(groups, max(1, min(32, _MOST_WARPS // each.warps, by_registers)))
    weights_bytes = each.blocks * block_bytes
    # Fewer bytes than f16 has are codes.
    decoding = _DECODING_US * (block_bytes < 2 * BLOCK_COLUMNS * STEP)
    computing = each.blocks * (decoding + ceil_div(rows, 8) * _OCTET_US)
    # A warp takes every step of its last turn, even those past the end.
    steps = each.turns(product) * each.burst
    on_unit = groups * each.warps * steps
    working = slowest(
        tiles * product.depth.size / STEP * weights_bytes / _MEMORY_BYTES_PER_US,
        groups * each.slice_steps(product) * weights_bytes / _UNIT_BYTES_PER_US,
        on_unit * (computing + rows * _ROW_US),
        waves * (each.turns(product) * _LATENCY_US + steps * computing * _LONE_WARP_FACTOR),
    )
    sums = rows * each.columns
    ending = waves * (_JOB_US + each.warps * _WARP_US) + groups * sums * each.warps * _SUM_US
    if each.slices > 1:
        ending += waves * _JOIN_US + groups * _COUNTING_US + sums / each.items * _SLICED_US
    return _LAUNCH_US + working + ending
