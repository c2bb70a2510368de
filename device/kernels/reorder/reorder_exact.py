from ....reference.op import Op
from ....reference.ops.reorder import Reorder
from ....reference.ops.shared.exact_cases import is_integer
from ....reference.tensors.dtypes import ALL_TYPES, DType
from ...capabilities import Capabilities
from ...codegen.sizes import one_item_each
from ...codegen.strides import Strides
from ...codegen.vectors import Vectors
from ...kernel import Constants, Dispatch, Kernel, OpT, Priority
from ...key import Feature, Key

NOT_EXACT = "it takes only the cases that do not compute in f32"


def store_constants(op: Op, *, saturates: bool) -> Constants:
    """For exact_stores.h."""
    return {
        "WHOLE_TYPE": "long" if op.dtype is DType.I64 or op.activation else "int",
        "INTEGER_OUTPUT": is_integer(op.out_dtype),
        "OUTPUT_TYPE": op.out_dtype.c_type,
        "SATURATION": "_sat" if saturates else "",
    }


def _as_long(limit: float) -> str:
    """By its bits, since C has no literal for the least long."""
    least, most = DType.I64.limits
    return f"as_long({int(min(max(limit, least), most)) % 2**64}UL)"


class CastKernel(Kernel[OpT]):
    """One work item for each vector of neighbours in memory, or each element if there are none."""

    def output_strides(self, op: OpT) -> Strides:
        """By the input's axes."""
        return Strides.of(op.tensors["output"])

    def saturates(self, op: OpT) -> bool:
        return False

    def priority(self, op: OpT, device: Capabilities) -> Priority:
        return Priority.P6

    def dispatch(self, op: OpT, device: Capabilities) -> Dispatch:
        source, saturates = Strides.of(op.tensors["input"]), self.saturates(op)
        vectors = Vectors.over(op, device, OUTPUT=self.output_strides(op), INPUT=source)
        limits = map(_as_long, op.activation.parameters)
        constants = {
            **vectors.constants(),
            **store_constants(op, saturates=saturates),
            "SATURATES": saturates,
            "FLOAT_OUTPUT": op.out_dtype.is_float,
            **dict(zip(("WHOLE_M", "WHOLE_N"), limits, strict=False)),
        }
        return Dispatch([one_item_each(self.name, vectors.count, device)], constants)


class ReorderExact(CastKernel[Reorder]):
    name = "reorder_exact"
    op = Reorder
    key = Key(dtypes=ALL_TYPES, features=(Feature.ANY_TENSOR, Feature.ACTIVATION, "wrapping"))
    boundaries = {
        "input=3x{}:dtype=i64": (16,),
        "input=2x24:out_dtype=i32": (),
        "input=2x4x3x8:out_dtype=i16,i64": (),
        "input=2x3x2x2x6:out_dtype=bool": (),
        "input=4x20:dtype=i64:overflow=saturate,wrap:activation=abs,negative": (),
        "input=5x16:dtype=i32:activation=relu,not,clamp@-3@inf": (),
        "input=6x16:dtype=i32:out_dtype=u8:overflow=saturate,wrap": (),
    }

    def saturates(self, op: Reorder) -> bool:
        return op.overflow == "saturate"

    def validate(self, op: Reorder, device: Capabilities) -> str | None:
        return None if op.exact_by else NOT_EXACT
