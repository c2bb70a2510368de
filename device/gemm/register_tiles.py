from ...reference.tensor import DType
from ..capabilities import Capabilities
from ..kernel import Dispatch, OpT, Priority, Step
from ..sizes import ceil_div, round_up
from .contraction import GemmKernel, PackedWeights


class RegisterTiles(GemmKernel[OpT]):
    """Each work item keeps a tile of sums in vector registers and leaves reuse to the caches."""

    def priority(self, op: OpT, device: Capabilities) -> Priority:
        return Priority.P3 if device.is_cpu else Priority.P7

    def dispatch(self, op: OpT, device: Capabilities) -> Dispatch:
        product = self.contraction(op)
        if device.is_cpu:
            width = min(16, max(4, device.float_vector_width))
            # AVX-512 has 32 vector registers and most other processors 16.
            most_rows, most_vectors, group = 6, (4 if width == 16 else 2), 1
        else:
            width, most_rows, most_vectors, group = 4, 4, 2, device.group_size(64)
        vectors = min(most_vectors, ceil_div(product.columns.size, width))
        row_tiles = ceil_div(product.rows.size, most_rows)
        rows = ceil_div(product.rows.size, row_tiles)
        # Packed in the sum's type, the weights need no conversion in the inner loop.
        packed = PackedWeights(
            product, width * vectors, 1, DType.F32 if op.dtype.is_float else DType.I32
        )
        items = product.groups.size * ceil_div(product.columns.size, packed.panel) * row_tiles
        return Dispatch(
            [packed.step(device), Step(self.name, (round_up(items, group),), (group,))],
            {
                **product.constants(),
                **packed.constants(),
                "GROUP_SIZE": group,
                "WIDTH": width,
                "ITEM_ROWS": rows,
                "ITEM_VECTORS": vectors,
            },
            {"packed": packed.tensor},
        )
