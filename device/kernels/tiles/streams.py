"""What the products of a few rows share. They read their second operand once, as it lies."""

from ...capabilities import Capabilities
from ...kernel import Constants, OpT
from .contraction import GemmKernel

_RUN_BYTES = 16


class StreamingKernel(GemmKernel[OpT]):
    most_rows: int

    def _run(self, op: OpT) -> int:
        return _RUN_BYTES // op.dtype.itemsize

    def _has_runs(self, op: OpT, *, along_columns: bool) -> bool:
        product, run = self.contraction(op), self._run(op)
        along, across = product.depth, product.columns
        along, across = (across, along) if along_columns else (along, across)
        others = (product.groups, across)
        return along.vector_width("WEIGHTS", product.factor_origin, others, run) == run

    def runs_along_columns(self, op: OpT) -> bool:
        return not self._has_runs(op, along_columns=False)

    def validate(self, op: OpT, device: Capabilities) -> str | None:
        if self.contraction(op).rows.size > self.most_rows:
            return f"there are over {self.most_rows} rows"
        if self.runs_along_columns(op) and not self._has_runs(op, along_columns=True):
            return f"its second operand does not lie in aligned runs of {self._run(op)}"
        return None

    def stream_constants(self, op: OpT) -> Constants:
        product, run = self.contraction(op), self._run(op)
        return {
            **product.constants(),
            "FACTOR_BUFFER": product.factor,
            "FACTOR_ORIGIN": product.factor_origin,
            "ALONG_COLUMNS": self.runs_along_columns(op),
            "SOURCE_RUNS": product.widest_vector("SOURCE", product.depth, run) == run,
        }
