"""The input gradient as a matrix product: rows are batch items, columns an item's elements."""

from ...reference.fully_connected_grad_input import FullyConnectedGradInput
from ...reference.layouts import PLAIN_WEIGHTS_LAYOUTS
from ...reference.tensor import FLOATS
from ..gemm.contraction import Contraction, GemmKernel
from ..gemm.local_tiles import LocalTiles
from ..gemm.register_tiles import RegisterTiles
from ..gemm.tensor_tiles import TensorTiles
from ..placement import Placement
from ..support import Feature, Key
from ..walk import Axis, Walk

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
            groups=Walk([]),
            rows=Walk.over("b", SOURCE=source, OUTPUT=output),
            columns=Walk.over("fzyx", OUTPUT=output, WEIGHTS=weights),
            depth=Walk([Axis(op.outputs, term)]),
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
