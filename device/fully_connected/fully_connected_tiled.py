"""Fully connected as a matrix product: rows are batch items, columns are outputs."""

from ...reference.fully_connected import FullyConnected
from ...reference.tensor import DATA_TYPES
from ..gemm.contraction import Contraction, GemmKernel, bias_pitches
from ..gemm.local_tiles import LocalTiles
from ..gemm.register_tiles import RegisterTiles
from ..indexing import Axis, Placement, Walk
from ..support import Feature, Key


class _Tiled(GemmKernel[FullyConnected]):
    op = FullyConnected
    key = Key(dtypes=DATA_TYPES, features=Feature.ANY_LAYER)

    def contraction(self, op: FullyConnected) -> Contraction:
        source, weights = (Placement.of(op.input_tensors[name]) for name in ("input", "weights"))
        output, bias = Placement.of(op.output_tensors["output"]), bias_pitches(op)
        row = {"SOURCE": source.pitches["b"], "OUTPUT": output.pitches["b"], "BIAS": bias["b"]}
        column = {"WEIGHTS": weights.pitches["b"], "OUTPUT": output.pitches["f"], "BIAS": bias["f"]}
        return Contraction(
            groups=Walk([]),
            rows=Walk([Axis(op.input[0], row)]),
            columns=Walk([Axis(op.outputs, column | {"FEATURE": 1})]),
            depth=Walk.over("fzyx", SOURCE=source, WEIGHTS=weights),
            source="input",
            source_origin=source.offset,
            output_origin=output.offset,
        )


class FullyConnectedLocalTiles(_Tiled, LocalTiles[FullyConnected]):
    name = "fully_connected_local_tiles"


class FullyConnectedRegisterTiles(_Tiled, RegisterTiles[FullyConnected]):
    name = "fully_connected_register_tiles"
