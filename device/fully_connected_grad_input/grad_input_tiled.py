"""The input gradient as a matrix product: rows are batch items, columns an item's elements."""

from ...reference.fully_connected_grad_input import FullyConnectedGradInput
from ...reference.tensor import FLOATS
from ..gemm.contraction import Contraction, GemmKernel
from ..gemm.local_tiles import LocalTiles
from ..gemm.register_tiles import RegisterTiles
from ..indexing import Axis, Placement, Walk
from ..support import Feature, Key


class _Tiled(GemmKernel[FullyConnectedGradInput]):
    op = FullyConnectedGradInput
    key = Key(dtypes=FLOATS, features=Feature.ANY_TENSOR)

    def contraction(self, op: FullyConnectedGradInput) -> Contraction:
        source, weights = (Placement.of(op.input_tensors[n]) for n in ("output_grad", "weights"))
        output = Placement.of(op.output_tensors["output"])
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


class GradInputRegisterTiles(_Tiled, RegisterTiles[FullyConnectedGradInput]):
    name = "fully_connected_grad_input_register_tiles"
