"""The launches of a matrix product in which a work-group makes one tile; see slice_sums.h."""

from dataclasses import dataclass

from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.sizes import ceil_div, one_item_each
from ...kernel import Dispatch, Step
from .contraction import Contraction, PackedWeights

_SLICE_COUNTS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64)


@dataclass(frozen=True)
class Grid:
    """A product cut into tiles, and its sums into slices of whole steps."""

    product: Contraction
    rows: int
    columns: int
    step_depth: int
    slices: int

    @property
    def groups(self) -> int:
        product = self.product
        panels = ceil_div(product.columns.size, self.columns)
        return product.groups.size * ceil_div(product.rows.size, self.rows) * panels * self.slices

    @property
    def steps(self) -> int:
        return ceil_div(self.product.depth.size, self.step_depth * self.slices)

    @property
    def sliced_sums(self) -> int:
        product = self.product
        outputs = product.groups.size * product.rows.size * product.columns.size
        return self.slices * outputs if self.slices > 1 else 0

    def slice_counts(self) -> list[int]:
        """Those with which each slice has work."""
        steps = ceil_div(self.product.depth.size, self.step_depth)
        return [count for count in _SLICE_COUNTS if (count - 1) * ceil_div(steps, count) < steps]

    def dispatch(
        self, main: str, group_size: int, packed: PackedWeights, device: Capabilities
    ) -> Dispatch:
        """With the constants that do not depend on the kernel."""
        product = self.product
        steps = [packed.step(device), Step(main, (self.groups * group_size,), (group_size,))]
        scratch = {"packed": packed.tensor}
        if self.slices > 1:
            sum_type = DType.F32 if packed.dtype.is_float else DType.I32
            scratch["slice_sums"] = Tensor((self.sliced_sums,), sum_type)
            steps.append(one_item_each("add_slices", self.sliced_sums // self.slices, device))
        constants = {
            **product.constants(),
            **packed.constants(),
            "TILE_ROWS": self.rows,
            "SLICES": self.slices,
            "SLICE_DEPTH": self.steps * self.step_depth,
            "LOADS_ALONG_ROWS": product.loads_along_rows,
            "STORES_ALONG_ROWS": product.stores_along_rows,
        }
        return Dispatch(steps, constants, scratch)
