from ...reference.tensor import DType, Tensor
from ..capabilities import Capabilities
from ..kernel import Dispatch, OpT, Priority, Step
from ..sizes import one_item_each
from .contraction import GemmKernel, PackedWeights
from .tiling import Tiling, best_tiling


class LocalTiles(GemmKernel[OpT]):
    """A work-group stages both operands in local memory; each item keeps its sums in registers."""

    def priority(self, op: OpT, device: Capabilities) -> Priority:
        return Priority.P6 if device.is_cpu else Priority.P3

    def dispatch(self, op: OpT, device: Capabilities) -> Dispatch:
        return self.dispatch_tiled(op, device, best_tiling(self.contraction(op), device))

    def dispatch_tiled(self, op: OpT, device: Capabilities, tiling: Tiling) -> Dispatch:
        product, slices = self.contraction(op), tiling.slices
        packed = PackedWeights(
            product, tiling.columns, tiling.depth, op.input_tensors["weights"].dtype
        )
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
            "UNROLL_ON_GPU": "NO_UNROLL" if device.is_cpu else "UNROLL",
        }
        return Dispatch(steps, constants, scratch, tiling.local_bytes)
