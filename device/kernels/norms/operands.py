"""The vectors that a team of lanes reads or writes beside a norm's input."""

from ....reference.op import Op
from ....reference.tensors.tensor import Shape, Tensor
from ...codegen.strides import Strides

RESIDUAL_FEATURES = ("residual", "residual_without_sum", "residual_bias")


def vector_strides(op: Op, **shapes: Shape) -> dict[str, Strides]:
    """For those that the case has, from each one's shape as it broadcasts against the input."""
    return {
        name.upper(): Strides.of(Tensor(shape, op.dtype)).stretched()
        for name, shape in shapes.items()
        if name in op.tensors
    }


def along_last_axis(op: Op) -> Shape:
    return *(1 for _ in op.input[1:]), op.input[-1]
