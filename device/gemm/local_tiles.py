from dataclasses import dataclass

from ...reference.tensor import DType, Tensor
from ..capabilities import Capabilities
from ..kernel import Dispatch, OpT, Priority, Step
from ..sizes import ceil_div, one_item_each
from .contraction import Contraction, GemmKernel, PackedWeights


@dataclass(frozen=True)
class Tiling:
    """A work-group's tile, each work item's share of it, and the groups that share one sum."""

    rows: int
    columns: int
    depth: int
    item_rows: int
    item_columns: int
    slices: int = 1

    @property
    def group_size(self) -> int:
        return self.rows // self.item_rows * (self.columns // self.item_columns)

    @property
    def local_bytes(self) -> int:
        return 2 * 4 * self.depth * (self.rows + 4 + self.columns)

    def tiles(self, product: Contraction) -> int:
        rows = ceil_div(product.rows.size, self.rows)
        return product.groups.size * rows * ceil_div(product.columns.size, self.columns)


def default_tiling(product: Contraction, device: Capabilities) -> Tiling:
    for t in (Tiling(128, 128, 8, 8, 8), Tiling(128, 64, 8, 8, 8), Tiling(64, 64, 16, 4, 4)):
        if (
            not device.is_cpu
            and t.columns <= product.columns.size
            and t.tiles(product) > 2 * device.compute_units
        ):
            return t
    t = Tiling(32, 32, 8, 4, 4)
    return Tiling(
        32,
        32,
        8,
        4,
        4,
        max(1, min(product.depth.size // 128, 4 * device.compute_units // t.tiles(product))),
    )


class LocalTiles(GemmKernel[OpT]):
    """A work-group stages both operands in local memory; each item keeps its sums in registers."""

    def priority(self, op: OpT, device: Capabilities) -> Priority:
        return Priority.P6 if device.is_cpu else Priority.P3

    def tiling(self, product: Contraction, device: Capabilities) -> Tiling:
        return default_tiling(product, device)

    def dispatch(self, op: OpT, device: Capabilities) -> Dispatch:
        product = self.contraction(op)
        tiling = self.tiling(product, device)
        slice_steps = ceil_div(product.depth.size, tiling.depth * tiling.slices)
        slices = ceil_div(product.depth.size, tiling.depth * slice_steps)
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
            "SLICE_DEPTH": slice_steps * tiling.depth,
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
