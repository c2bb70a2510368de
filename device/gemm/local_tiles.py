from collections.abc import Iterable

from ...reference.tensor import DType, Tensor
from ..capabilities import Capabilities
from ..kernel import Dispatch, OpT, Priority, Step, TunableKernel
from ..sizes import one_item_each
from .contraction import GemmKernel, PackedWeights
from .tiling import SHAPES, Tiling, ranked_tilings

_TUNED_TILINGS = 16


class LocalTiles(GemmKernel[OpT], TunableKernel[OpT, Tiling]):
    """A work-group stages both operands in local memory; each item keeps its sums in registers."""

    @staticmethod
    def boundaries_of(case: str) -> dict[str, tuple[int, ...]]:
        """`case` has a place for each of `rows`, `columns` and `depth`."""
        sides = sorted({side for shape in SHAPES for side in (shape.rows, shape.columns)})
        return {
            case.format(rows="{0}", columns="{0}", depth=5): tuple(sides),
            # Long sums are cut into slices, here in more than one tile each way.
            case.format(rows=68, columns=36, depth="{}"): (16, 1024),
            # And with no partial tile, where a miscount of tiles would move the slices.
            case.format(rows=32, columns=32, depth=1024): (),
            # More terms than a 16-bit counter holds.
            case.format(rows=3, columns=2, depth=2**16 + 40): (),
        }

    def priority(self, op: OpT, device: Capabilities) -> Priority:
        return Priority.P6 if device.is_cpu else Priority.P3

    def variants(self, op: OpT, device: Capabilities) -> Iterable[Tiling]:
        return ranked_tilings(self.contraction(op), device)[:_TUNED_TILINGS]

    def dispatch_variant(self, op: OpT, device: Capabilities, variant: Tiling) -> Dispatch:
        product, tiling, slices = self.contraction(op), variant, variant.slices
        dtype = op.tensors[product.factor].dtype
        packed = PackedWeights(product, tiling.columns, tiling.depth, dtype)
        loads_rows = product.runs_along("SOURCE", product.rows, product.depth)
        stores_rows = product.runs_along("OUTPUT", product.rows, product.columns)
        items = tiling.tiles(product) * slices * tiling.group_size
        steps = [packed.step(device), Step(self.name, (items,), (tiling.group_size,))]
        scratch = {"packed": packed.tensor}
        if slices > 1:
            outputs = op.output_tensors["output"].size
            sum_type = DType.F32 if op.dtype.is_float else DType.I32
            scratch["slice_sums"] = Tensor((slices * outputs,), sum_type)
            steps.append(one_item_each("add_slices", outputs, device))
        constants = {
            **product.constants(),
            **packed.constants(),
            "TILE_ROWS": tiling.rows,
            "TILE_DEPTH": tiling.depth,
            "ITEM_ROWS": tiling.item_rows,
            "ITEM_COLUMNS": tiling.item_columns,
            "SLICES": slices,
            "SLICE_DEPTH": tiling.slice_depth(product),
            "LOADS_ALONG_ROWS": loads_rows,
            "LOAD_WIDTH": product.vector_width(
                "SOURCE", product.rows if loads_rows else product.depth
            ),
            "STORES_ALONG_ROWS": stores_rows,
            "STORE_WIDTH": product.vector_width(
                "OUTPUT", product.rows if stores_rows else product.columns
            ),
        }
        return Dispatch(steps, constants, scratch, tiling.local_bytes)
