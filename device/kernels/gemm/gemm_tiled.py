"""`gemm` on the tiles. A batch that shares one operand counts as more rows or columns."""

from ....reference.ops.gemm import Gemm
from ...codegen.loop_nest import Axis, LoopNest
from ...codegen.strides import Strides
from .contraction import Contraction, GemmKernel
from .gemm_ref import GEMM_EXAMPLES, GEMM_KEY
from .local_tiles import LocalTiles
from .register_tiles import RegisterTiles
from .tensor_tiles import TensorTiles

_CASE = "input={rows}x{depth}+{depth}x{columns}"
_TENSORS = {"SOURCE": "input", "WEIGHTS": "input_1", "BIAS": "bias", "OUTPUT": "output"}


class _Tiled(GemmKernel[Gemm]):
    op = Gemm
    key = GEMM_KEY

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
    boundaries = GEMM_EXAMPLES | LocalTiles.boundaries_of(_CASE)


class GemmRegisterTiles(_Tiled, RegisterTiles[Gemm]):
    name = "gemm_register_tiles"
    boundaries = GEMM_EXAMPLES | RegisterTiles.boundaries_of(_CASE)


class GemmTensorTiles(_Tiled, TensorTiles[Gemm]):
    name = "gemm_tensor_tiles"
    key = TensorTiles.narrowed(GEMM_KEY)
    boundaries = GEMM_EXAMPLES | TensorTiles.boundaries_of(_CASE)
