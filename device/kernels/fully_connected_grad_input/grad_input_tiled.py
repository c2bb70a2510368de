"""The input gradient as a matrix product: rows are batch items, columns an item's elements."""

from dataclasses import replace

from ....reference.ops.fully_connected_grad_input import FullyConnectedGradInput
from ....reference.tensors.dtypes import FLOATS
from ....reference.tensors.layouts import PLAIN_WEIGHTS_LAYOUTS
from ...codegen.loop_nest import Axis, LoopNest
from ...codegen.placement import Placement
from ...key import Feature, Key, Machine
from ..bulk.bulk_tiles import ContractedTiles
from ..tiles.contraction import Contraction, GemmKernel
from ..tiles.local_tiles import LocalTiles
from ..tiles.register_tiles import RegisterTiles
from ..tiles.tensor_tiles import TensorTiles
from ..warps.fragments import in_halves

_CASE = "input={rows}x{columns}:outputs={depth}"
_EXAMPLES: dict[str, tuple[int, ...]] = {"input=4x8x2x3,3x2x2x2x3:outputs=12": ()}


class _Tiled(GemmKernel[FullyConnectedGradInput]):
    op = FullyConnectedGradInput
    key = Key(dtypes=FLOATS, weights_layouts=PLAIN_WEIGHTS_LAYOUTS, features=Feature.ANY_TENSOR)

    def contraction(self, op: FullyConnectedGradInput) -> Contraction:
        source, weights = (Placement(op.input_tensors[n]) for n in ("output_grad", "weights"))
        output = Placement(op.output_tensors["output"])
        term = {"SOURCE": source.pitches["f"], "WEIGHTS": weights.pitches["b"]}
        return Contraction(
            groups=LoopNest([]),
            rows=LoopNest.over("b", SOURCE=source, OUTPUT=output),
            columns=LoopNest.over("fzyx", OUTPUT=output, WEIGHTS=weights),
            depth=LoopNest([Axis(op.outputs, term)]),
            source="output_grad",
            source_origin=source.offset,
            output_origin=output.offset,
        )


class GradInputLocalTiles(_Tiled, LocalTiles[FullyConnectedGradInput]):
    name = "fully_connected_grad_input_local_tiles"
    boundaries = _EXAMPLES | LocalTiles.boundaries_of(_CASE)


class GradInputRegisterTiles(_Tiled, RegisterTiles[FullyConnectedGradInput]):
    name = "fully_connected_grad_input_register_tiles"
    boundaries = _EXAMPLES | RegisterTiles.boundaries_of(_CASE)


class GradInputTensorTiles(_Tiled, TensorTiles[FullyConnectedGradInput]):
    name = "fully_connected_grad_input_tensor_tiles"
    key = TensorTiles.narrowed(_Tiled.key)
    boundaries = _EXAMPLES | TensorTiles.boundaries_of(_CASE)


class GradInputBulkTiles(_Tiled, ContractedTiles[FullyConnectedGradInput]):
    name = "fully_connected_grad_input_bulk_tiles"
    key = replace(
        in_halves(_Tiled.key, Machine.MATRIX_UNIT),
        layouts=("bf", "bfyx"),
        out_layouts=("bf", "bfyx"),
        weights_layouts=("oi", "io", "oiyx"),
    )
    boundaries = {"input=4x8x2x3:outputs=16": (), "input=70x72:outputs=136": ()}
