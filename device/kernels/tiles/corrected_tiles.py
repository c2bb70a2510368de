"""Tensor tiles that also take zero points, by sums of rows and columns; see corrected_tiles.h."""

from dataclasses import replace
from math import prod
from pathlib import Path
from typing import cast

from ....reference.op import Op
from ....reference.ops.shared.quantised_product import QuantisedProduct
from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.sizes import ceil_div
from ...kernel import Dispatch, OpT, Step
from ..affine.centring import is_affine, output_constants
from .contraction import Contraction
from .pipelines import Pipeline
from .tensor_tiles import TensorTiles

_HEADER = Path(__file__).with_suffix(".h")
# A warp then reads a few neighbours along the sums and a few across, which suits any layout.
_SUM_GROUP_SIZE, _SUM_PITCH = 256, 8


def _edges(product: Contraction) -> dict[str, int]:
    """How far windows hang over each axis of the source: before it if negative, else after."""
    constants = {}
    for axis in "ZYX":
        origin, extent = product.bounds.get(axis, (0, 1))
        last_inside = max(extent - 1 - product.depth.reach(axis), 0)
        least, most = min(origin, 0), max(origin + product.rows.reach(axis) - last_inside, 0)
        constants[f"{axis}_LAST_INSIDE"], constants[f"{axis}_LEAST_OVERHANG"] = last_inside, least
        constants[f"{axis}_EDGES"] = most - least + 1
    return constants


def _corrected(
    op: QuantisedProduct, product: Contraction, tiles: Dispatch, device: Capabilities
) -> Dispatch:
    size = device.group_size(_SUM_GROUP_SIZE)
    pitch, edges = min(_SUM_PITCH, size), _edges(product)
    is_unsigned = op.weights_dtype is DType.U8
    constants = {
        **tiles.constants,
        **output_constants(op),
        **edges,
        "SUM_PITCH": pitch,
        "SUM_LANES": size // pitch,
        "WEIGHTS_SHIFT": 128 if is_unsigned else 0,
        **({f"DTYPE_OF_{op.factor}": "shifted"} if is_unsigned else {}),
    }
    scratch = {**tiles.scratch, "packed": replace(tiles.scratch["packed"], dtype=DType.I8)}

    def summing(line: str, count: int, *, setup: bool) -> Step:
        count *= product.groups.size
        scratch[f"{line}_sums"] = Tensor((count,), DType.I32)
        return Step(f"sum_{line}s", (ceil_div(count, pitch) * size,), (size,), setup)

    columns = product.columns.size * prod(edges[f"{axis}_EDGES"] for axis in "ZYX")
    steps = [summing("column", columns, setup=product.factor == "weights")]
    if is_unsigned or op.weights_zero != "none":
        steps.append(summing("row", product.rows.size, setup=False))
    return Dispatch([*steps, *tiles.steps], constants, scratch, tiles.local_bytes, (_HEADER,))


class CorrectedTiles(TensorTiles[OpT]):
    @staticmethod
    def boundaries_of(case: str) -> dict[str, tuple[int, ...]]:
        # Each lane's share of a row's or a column's sum passes 16 bits.
        long = case.format(rows=3, columns=2, depth=20000)
        keys = "affine=yes:dtype=u8:weights_zero=channel:quant=channel:out_dtype=f32"
        return TensorTiles.boundaries_of(case) | {f"{long}:{keys}": ()}

    def dispatch_variant(self, op: OpT, device: Capabilities, variant: Pipeline) -> Dispatch:
        tiles = super().dispatch_variant(op, device, variant)
        if not is_affine(case := cast(Op, op)):
            return tiles
        return _corrected(case, self.contraction(op), tiles, device)
