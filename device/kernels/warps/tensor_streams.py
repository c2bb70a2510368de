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
from ..tiles.contraction import Contraction, GemmKernel
from .fragments import (
    CHUNK,
    STEP,
    exchange_bytes,
    fragment_constants,
    of_tensor_cores,
    with_counters,
    workers_for,
)

_MOST_ROWS = 32
_TUNED_STREAMS = 16
_BLOCK = 16
_REGISTERS = 65536  # of one compute unit


@dataclass(frozen=True)
class Stream:
    # Of 16 columns, in each team.
    blocks: int
    teams: int
    # Those of a team, which share its sums, as its slices do.
    warps: int
    slices: int
    # The steps whose weights a warp loads at once.
    burst: int

    @property
    def items(self) -> int:
        return WARP * self.teams * self.warps

    @property
    def columns(self) -> int:
        return _BLOCK * self.blocks * self.teams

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


def _has_chunks(product: Contraction, *, along_columns: bool) -> bool:
    along, across = product.depth, product.columns
    along, across = (across, along) if along_columns else (along, across)
    others = (product.groups, across)
    return along.vector_width("WEIGHTS", product.factor_origin, others, CHUNK) == CHUNK


class TensorStreams(GemmKernel[OpT], TunableKernel[OpT, Stream]):
    """For a few rows: warps load the weights once, as they lie, and feed the tensor cores."""

    @staticmethod
    def boundaries_of(case: str) -> dict[str, tuple[int, ...]]:
        """`case` has a place for each of `rows`, `columns` and `depth`."""
        return {
            case.format(rows="{}", columns=24, depth=72): (8,),
            case.format(rows=_MOST_ROWS, columns=136, depth=128): (),
            # Several turns of several warps, and slices.
            case.format(rows=1, columns=8, depth=8200): (),
        }

    def validate(self, op: OpT, device: Capabilities) -> str | None:
        product = self.contraction(op)
        if product.rows.size > _MOST_ROWS:
            return f"there are over {_MOST_ROWS} rows"
        return self.unfit_weights(op)

    def unfit_weights(self, op: OpT) -> str | None:
        product = self.contraction(op)
        if any(_has_chunks(product, along_columns=way) for way in (False, True)):
            return None
        return "its second operand does not lie in aligned runs of 8"

    def priority(self, op: OpT, device: Capabilities) -> Priority:
        # Without a matrix unit it is there to be verified.
        return Priority.P1 if matrix_unit(device) else Priority.P9

    def declared(self, op: OpT, device: Capabilities) -> Arithmetic:
        return of_tensor_cores(device)

    def block_bytes(self, op: OpT) -> int:
        """Of 16 columns of the weights, in one step."""
        return 2 * _BLOCK * STEP

    def runs_along_columns(self, op: OpT) -> bool:
        return not _has_chunks(self.contraction(op), along_columns=False)

    def streams(self, op: OpT, device: Capabilities) -> Iterator[Stream]:
        """Every choice that the device can launch, and in which each warp has work."""
        product, block_bytes = self.contraction(op), self.block_bytes(op)
        steps, most_items = ceil_div(product.depth.size, STEP), device.group_size(512)
        widths = (4,) if self.runs_along_columns(op) else (1, 2, 4)
        for blocks, teams, warps in combinations(widths, (1, 2, 4), (1, 2, 4, 8, 16)):
            for slices, burst in combinations((1, 2, 3, 4, 6, 8, 16), (1, 2, 4)):
                each = Stream(blocks, teams, warps, slices, burst)
                if (
                    each.items <= most_items
                    and each.registers(product, block_bytes) <= min(220, _REGISTERS // each.items)
                    and warps * (burst - 1) * slices < steps
                    and warps * slices <= steps
                    and (slices - 1) * each.slice_steps(product) < steps
                    and each.local_bytes(product, device) < device.local_bytes
                ):
                    yield each

    def variants(self, op: OpT, device: Capabilities) -> Iterable[Stream]:
        product, block_bytes = self.contraction(op), self.block_bytes(op)
        ranked = sorted(
            self.streams(op, device),
            key=lambda each: _estimated_us(each, product, block_bytes, device.compute_units),
        )
        return ranked[:_TUNED_STREAMS] or [Stream(4, 1, 1, 1, 1)]

    def dispatch_variant(self, op: OpT, device: Capabilities, variant: Stream) -> Dispatch:
        product, slices = self.contraction(op), variant.slices
        tiles = variant.tiles(product)
        constants = {
            **product.constants(),
            **fragment_constants(op.dtype, device),
            "FACTOR_BUFFER": product.factor,
            "FACTOR_ORIGIN": product.factor_origin,
            "ALONG_COLUMNS": self.runs_along_columns(op),
            "SOURCE_CHUNKS": product.widest_vector("SOURCE", product.depth, CHUNK) == CHUNK,
            "BLOCKS": variant.blocks,
            "TEAMS": variant.teams,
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
    groups = ceil_div(each.tiles(product) * each.slices, units)
    registers = each.registers(product, block_bytes)
    resident = max(1, min(32, 2048 // each.items, int(65536 / registers) // each.items))
    step_bytes = each.blocks * block_bytes + 0.5 * 128 * product.rows.size
    moving = groups * each.teams * each.slice_steps(product) * step_bytes / 40e3
    waiting = ceil_div(groups, resident) * (0.6 + 0.8 * each.turns(product))
    return max(moving, waiting) + 0.2 * min(moving, waiting) + 1.8 * (each.slices > 1)
