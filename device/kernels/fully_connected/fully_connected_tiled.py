"""Fully connected as a matrix product: rows are batch items, columns are outputs."""

from dataclasses import replace

from ....reference.ops.fully_connected import FullyConnected
from ....reference.tensors.dtypes import DATA_TYPES
from ....reference.tensors.layouts import PLAIN_WEIGHTS_LAYOUTS
from ...capabilities import Capabilities
from ...codegen.intrinsics import has_bulk_copies
from ...codegen.loop_nest import Axis, LoopNest
from ...codegen.placement import Placement
from ...kernel import Priority
from ...key import Feature, Key, Machine
from ..affine.centring import affine_examples, with_affine
from ..bulk.bulk_tiles import ContractedTiles
from ..tiles.contraction import Contraction, GemmKernel, bias_distance
from ..tiles.corrected_tiles import CorrectedTiles
from ..tiles.local_tiles import LocalTiles
from ..tiles.register_tiles import RegisterTiles
from ..tiles.vector_streams import VectorStreams
from ..warps.fragments import in_halves
from ..warps.tensor_streams import TensorStreams

_CASE = "input={rows}x{depth}:outputs={columns}"
_KEY = Key(
    dtypes=DATA_TYPES,
    out_layouts=("bf", "fb"),
    weights_layouts=PLAIN_WEIGHTS_LAYOUTS,
    features=Feature.ANY_LAYER,
)
# The input and the weights are then runs of terms, or the weights are runs of outputs.
_IN_RUNS = replace(
    _KEY,
    layouts=("bf", "bfyx"),
    weights_layouts=("oi", "io", "oiyx"),
    features=Feature.FLOAT_LAYER,
)
_AFFINE = affine_examples("input=5x20:outputs=12")
_EXAMPLES: dict[str, tuple[int, ...]] = {
    "input=4x8x2x3,3x2x2x2x3:outputs=12": (),
    "input=16x60:outputs=3": (),
}


class Contracted(GemmKernel[FullyConnected]):
    op = FullyConnected
    key = with_affine(_KEY)

    def contraction(self, op: FullyConnected) -> Contraction:
        source, weights = (Placement(op.input_tensors[name]) for name in ("input", "weights"))
        output, bias = Placement(op.output_tensors["output"]), bias_distance(op)
        row = {"SOURCE": source.pitches["b"], "OUTPUT": output.pitches["b"], "BIAS": bias("b", 1)}
        column = {
            "WEIGHTS": weights.pitches["b"],
            "OUTPUT": output.pitches["f"],
            "BIAS": bias("f", 1),
        }
        return Contraction(
            groups=LoopNest([]),
            rows=LoopNest([Axis(op.input[0], row)]),
            columns=LoopNest([Axis(op.outputs, column | {"FEATURE": 1})]),
            depth=LoopNest.over("fzyx", SOURCE=source, WEIGHTS=weights),
            source="input",
            source_origin=source.offset,
            output_origin=output.offset,
        )


class FullyConnectedLocalTiles(Contracted, LocalTiles[FullyConnected]):
    name = "fully_connected_local_tiles"
    boundaries = _EXAMPLES | _AFFINE | LocalTiles.boundaries_of(_CASE)


class FullyConnectedRegisterTiles(Contracted, RegisterTiles[FullyConnected]):
    name = "fully_connected_register_tiles"
    boundaries = _EXAMPLES | _AFFINE | RegisterTiles.boundaries_of(_CASE)


class FullyConnectedTensorTiles(Contracted, CorrectedTiles[FullyConnected]):
    name = "fully_connected_tensor_tiles"
    key = with_affine(CorrectedTiles.narrowed(_KEY))
    boundaries = _EXAMPLES | _AFFINE | CorrectedTiles.boundaries_of(_CASE)

    def priority(self, op: FullyConnected, device: Capabilities) -> Priority:
        # One row leaves a matrix unit nothing to reuse, so the kernel for batch 1 goes first.
        return max(super().priority(op, device), Priority.P2 if op.input[0] == 1 else Priority.P1)


class FullyConnectedVectorStreams(Contracted, VectorStreams[FullyConnected]):
    name = "fully_connected_vector_streams"
    key = VectorStreams.narrowed(_IN_RUNS)
    boundaries = {"input=3x4x2x3:outputs=11": (), "input=16x2052:outputs=36": ()}


class FullyConnectedTensorStreams(Contracted, TensorStreams[FullyConnected]):
    name = "fully_connected_tensor_streams"
    key = in_halves(_IN_RUNS, Machine.WARP_PRODUCTS)
    boundaries = {"input=3x4x2x3:outputs=11": (), **TensorStreams.boundaries_of(_CASE)}

    def priority(self, op: FullyConnected, device: Capabilities) -> Priority:
        # Each warp loads all the rows again. On an H200, bulk tiles are then up to 23% faster.
        is_large = op.input[0] > 20 and op.outputs * op.terms >= 1 << 23
        return Priority.P2 if is_large and has_bulk_copies(device) else super().priority(op, device)


class FullyConnectedBulkTiles(Contracted, ContractedTiles[FullyConnected]):
    name = "fully_connected_bulk_tiles"
    key = in_halves(_IN_RUNS, Machine.MATRIX_UNIT)
    boundaries = {"input=3x4x2x3:outputs=67": (), **ContractedTiles.boundaries_of(_CASE)}
