from collections.abc import Iterable
from dataclasses import dataclass

from ...reference.tensor import DType
from ..capabilities import Capabilities
from ..kernel import Dispatch, OpT, Priority, Step, TunableKernel
from ..sizes import ceil_div, evenly, round_up
from .contraction import GemmKernel, PackedWeights


@dataclass(frozen=True)
class ItemTile:
    rows: int
    vectors: int
    width: int


class RegisterTiles(GemmKernel[OpT], TunableKernel[OpT, ItemTile]):
    """Each work item keeps a tile of sums in vector registers and leaves reuse to the caches."""

    @staticmethod
    def boundaries_of(case: str) -> dict[str, tuple[int, ...]]:
        """`case` has a place for each of `rows`, `columns` and `depth`."""
        return {
            # Panels of 32 and 64 columns are among the local tiles' boundaries.
            case.format(rows="{0}", columns="{0}", depth=3): (4, 6, 8, 16),
            case.format(rows=7, columns=5, depth=1): (),
        }

    def priority(self, op: OpT, device: Capabilities) -> Priority:
        return Priority.P3 if device.is_cpu else Priority.P7

    def variants(self, op: OpT, device: Capabilities) -> Iterable[ItemTile]:
        product = self.contraction(op)
        width, shapes = 4, [(4, 2), (8, 2), (4, 4), (2, 1)]
        if device.is_cpu:
            width = min(16, max(4, device.float_vector_width))
            # AVX-512 has 32 vector registers and most other processors 16.
            shapes = [(6, 4), (8, 3), (12, 2), (4, 4), (8, 2)] if width == 16 else [(6, 2), (4, 3)]
        for rows, vectors in shapes:
            vectors = min(vectors, ceil_div(product.columns.size, width))
            yield ItemTile(evenly(product.rows.size, rows), vectors, width)

    def dispatch_variant(self, op: OpT, device: Capabilities, variant: ItemTile) -> Dispatch:
        product = self.contraction(op)
        group = 1 if device.is_cpu else device.group_size(64)
        # Packed in the sum's type, the weights need no conversion in the inner loop.
        dtype = DType.F32 if op.dtype.is_float else DType.I32
        packed = PackedWeights(product, variant.width * variant.vectors, 1, dtype)
        tiles = ceil_div(product.columns.size, packed.panel) * ceil_div(
            product.rows.size, variant.rows
        )
        items = round_up(product.groups.size * tiles, group)
        return Dispatch(
            [packed.step(device), Step(self.name, (items,), (group,))],
            {
                **product.constants(),
                **packed.constants(),
                "GROUP_SIZE": group,
                "WIDTH": variant.width,
                "ITEM_ROWS": variant.rows,
                "ITEM_VECTORS": variant.vectors,
            },
            {"packed": packed.tensor},
        )
