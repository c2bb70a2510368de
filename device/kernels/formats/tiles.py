from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.formats import PIECE, with_decoder
from ...codegen.sizes import ceil_div, one_item_each
from ...kernel import Dispatch, Priority, Step, TunableKernel
from .products import DecodingKernel, FormattedT, input_constants, matrices_of, rows_of

# With more rows than this for each matrix, a tile's reuse outweighs its empty places.
_STREAMED_ROWS = 16
# Rows of one matrix share a stream too, which is faster up to this many outputs a compute unit.
_STREAMED_OUTPUTS = 6000


@dataclass(frozen=True)
class Tile:
    """The side of a work-group's square, and each work item's share of it."""

    side: int
    item_rows: int
    item_columns: int

    @property
    def local_bytes(self) -> int:
        return 2 * PIECE * 2 * self.side * 4


# With the relative cost of a multiply-add in each, by its share of the reads from local memory.
_TILES = {Tile(32, 4, 4): 2.0, Tile(64, 8, 4): 1.4, Tile(128, 8, 8): 1.0}
# A compute unit takes as long over fewer work items as over this many.
_LEAST_ITEMS = 256


class Tiles(DecodingKernel[FormattedT], TunableKernel[FormattedT, Tile]):
    """For prompts: a work-group decodes a tile of the weights into local memory, for many rows."""

    def priority(self, op: FormattedT, device: Capabilities) -> Priority:
        is_long = rows_of(op) > _STREAMED_ROWS * matrices_of(op)
        if matrices_of(op) == 1:
            is_long &= prod(op.output_shape) > _STREAMED_OUTPUTS * device.compute_units
        return Priority.P2 if is_long and not device.is_cpu else Priority.P6

    def variants(self, op: FormattedT, device: Capabilities) -> Iterable[Tile]:
        def cost(tile: Tile) -> float:
            row_tiles = matrices_of(op) * ceil_div(rows_of(op), matrices_of(op) * tile.side)
            groups = row_tiles * ceil_div(op.output_shape[-1], tile.side)
            items = max(_LEAST_ITEMS, ceil_div(groups, device.compute_units) * 2 * tile.side)
            return items * tile.item_rows * tile.item_columns * _TILES[tile]

        def fits(tile: Tile) -> bool:
            group = 2 * tile.side
            return device.group_size(group) == group and tile.local_bytes <= device.local_bytes

        # Where nothing fits, the selector rejects the smallest and says why.
        return sorted(filter(fits, _TILES), key=cost) or list(_TILES)[:1]

    def dispatch_variant(self, op: FormattedT, device: Capabilities, variant: Tile) -> Dispatch:
        rows, matrices, side = rows_of(op), matrices_of(op), variant.side
        column_tiles = ceil_div(op.output_shape[-1], side)
        # Each matrix that has rows may end in a partial tile.
        row_tiles = (rows + min(rows, matrices) * (side - 1)) // side
        steps = [Step(self.name, (row_tiles * column_tiles * 2 * side,), (2 * side,))]
        scratch = {}
        if "ids" in op.tensors:
            steps.insert(0, one_item_each("list_rows", matrices, device))
            lengths = {"counts": matrices, "lists": matrices * rows}
            scratch = {name: Tensor((length,), DType.I32) for name, length in lengths.items()}
        constants = {
            **input_constants(op),
            "TILE": side,
            "LINE_QUADS": 2 * side // 4,
            "COLUMN_TILES": column_tiles,
            "ITEM_ROWS": variant.item_rows,
            "ITEM_QUADS": variant.item_columns // 4,
            "ROW_LANES": side // variant.item_rows,
            "COLUMN_LANES": side // variant.item_columns,
        }
        return with_decoder(op, device, Dispatch(steps, constants, scratch, variant.local_bytes))
