"""`gemm` on the tiles. A batch that shares one operand counts as more rows or columns."""

from dataclasses import replace

from ....reference.ops.gemm import Gemm
from ...codegen.loop_nest import Axis, LoopNest
from ...codegen.strides import Strides
from ...key import Machine
from ..affine.centring import affine_examples, with_affine
from ..bulk.bulk_tiles import ContractedTiles
from ..tiles.contraction import Contraction, GemmKernel
from ..tiles.corrected_tiles import CorrectedTiles
from ..tiles.local_tiles import LocalTiles
from ..tiles.register_tiles import RegisterTiles
from ..tiles.vector_streams import VectorStreams
from ..warps.fragments import in_halves
from ..warps.tensor_streams import TensorStreams
from .gemm_ref import GEMM_EXAMPLES, GEMM_KEY

_CASE = "input={rows}x{depth}+{depth}x{columns}"
# A is shared by a batch of B, which then counts as more columns of the same channels.
_AFFINE = affine_examples("input=2x1x5x12+2x3x12x8+1x3x1x8", exact="bias_dtype=i32")
_IN_RUNS_KEY = replace(GEMM_KEY, layouts=("bf", "fb", "bfyx", "byxf"), out_layouts=None)
_IN_RUNS: dict[str, tuple[int, ...]] = {
    "input=2x3x8x8+2x3x8x8:transpose=each": (),
    "input=2x1x5x16+1x3x16x72+1x3x1x72": (),
    "input=2x1x1x136+2x1x136x8+2x1x1x1": (),
}
_TENSORS = {"SOURCE": "input", "WEIGHTS": "input_1", "BIAS": "bias", "OUTPUT": "output"}


class _Tiled(GemmKernel[Gemm]):
    op = Gemm
    key = with_affine(GEMM_KEY)

    def contraction(self, op: Gemm) -> Contraction:
        tensors = op.tensors
        at = {t: Strides.of(tensors[n]).stretched() for t, n in _TENSORS.items() if n in tensors}
        *batch, row, column = list(tensors["output"].axes)
        for target, operand in (("SOURCE", "a"), ("WEIGHTS", "b")):
            if op.is_transposed(operand):
                at[target] = at[target].renamed(row + column, column + row)

        def along(axis: str, *, without: str = "") -> Axis:
            pitches = {target: at[target].pitches[axis] for target in at if target != without}
            return Axis(at["OUTPUT"].extents[axis], pitches)

        rows, columns = [along(row, without="WEIGHTS")], [along(column, without="SOURCE")]
        if op.affine:
            columns = [Axis(extent, {**pitches, "FEATURE": 1}) for extent, pitches in columns]
        groups: list[Axis] = []
        for axis in map(along, reversed(batch)):
            shares_a, shares_b = (not axis.pitches[target] for target in ("SOURCE", "WEIGHTS"))
            (rows if shares_b else columns if shares_a else groups).append(axis)
        term = {"SOURCE": at["SOURCE"].pitches[column], "WEIGHTS": at["WEIGHTS"].pitches[row]}
        return Contraction(
            groups=LoopNest(groups),
            rows=LoopNest(rows),
            columns=LoopNest(columns),
            depth=LoopNest([Axis(op.terms, term)]),
            source="input",
            source_origin=at["SOURCE"].offset,
            output_origin=at["OUTPUT"].offset,
            factor="input_1",
            factor_origin=at["WEIGHTS"].offset,
            scaling={"SUM_FACTOR": op.alpha, "BIAS_FACTOR": op.beta},
        )


class GemmLocalTiles(_Tiled, LocalTiles[Gemm]):
    name = "gemm_local_tiles"
    boundaries = GEMM_EXAMPLES | _AFFINE | LocalTiles.boundaries_of(_CASE)


class GemmRegisterTiles(_Tiled, RegisterTiles[Gemm]):
    name = "gemm_register_tiles"
    boundaries = GEMM_EXAMPLES | _AFFINE | RegisterTiles.boundaries_of(_CASE)


class GemmTensorTiles(_Tiled, CorrectedTiles[Gemm]):
    name = "gemm_tensor_tiles"
    key = with_affine(CorrectedTiles.narrowed(GEMM_KEY))
    boundaries = GEMM_EXAMPLES | _AFFINE | CorrectedTiles.boundaries_of(_CASE)


class GemmVectorStreams(_Tiled, VectorStreams[Gemm]):
    name = "gemm_vector_streams"
    key = VectorStreams.narrowed(_IN_RUNS_KEY)
    boundaries = {"input=2x5x1031+2x1031x36": (), "input=5x12+12x8": (), **_IN_RUNS}


class GemmTensorStreams(_Tiled, TensorStreams[Gemm]):
    name = "gemm_tensor_streams"
    key = in_halves(_IN_RUNS_KEY, Machine.WARP_PRODUCTS)
    boundaries = {"input=2x3x13+2x13x16": (), **_IN_RUNS, **TensorStreams.boundaries_of(_CASE)}


class GemmBulkTiles(_Tiled, ContractedTiles[Gemm]):
    name = "gemm_bulk_tiles"
    key = in_halves(_IN_RUNS_KEY, Machine.MATRIX_UNIT)
    boundaries = {
        "input=2x72x136+2x80x72:transpose=ab": (),
        # More tiles than a GPU has compute units.
        "input=270x3x8+270x8x64": (),
        **_IN_RUNS,
        **ContractedTiles.boundaries_of(_CASE),
    }
