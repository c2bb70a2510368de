from collections.abc import Iterable
from dataclasses import dataclass

from ....reference.ops.softmax import Softmax
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.intrinsics import LANES, integer_dot, sub_group_constants
from ...codegen.placement import Placement
from ...kernel import Dispatch, Priority, Step, TunableKernel
from ...key import Feature, Key, Machine

_LEAST_CLASSES = 32
# A lane with more classes than this reads them again, since private memory is small.
_MOST_KEPT_CLASSES = 64
# By the axis of the classes: the two along the first dimension, then the one along the second.
_SET_AXES = {"x": "yzf", "y": "xzf", "z": "xyf", "f": "xzy"}


@dataclass(frozen=True)
class Lanes:
    dimension: int


class SoftmaxItemsClassOptimized(TunableKernel[Softmax, Lanes]):
    """Sixteen lanes share the classes of one set."""

    name = "softmax_items_class_optimized"
    op = Softmax
    key = Key(
        dtypes=FLOATS,
        layouts=("bf", "fb", "bfyx", "byxf", "yxfb", "bfzyx"),
        features=Feature.SAME_TYPES | Feature.ACTIVATION | Feature.ONE_AXIS,
        machine=Machine.SUB_GROUPS,
    )
    boundaries = {
        "input=3x{}": (LANES, _LEAST_CLASSES, LANES * _MOST_KEPT_CLASSES),
        "input=2x33x2x3,2x3x33x2x3,2x2x3x35x2,2x3x2x34:axis=each": (),
    }

    def priority(self, op: Softmax, device: Capabilities) -> Priority:
        return Priority.P7 if op.classes >= _LEAST_CLASSES else Priority.LAST

    def variants(self, op: Softmax, device: Capabilities) -> Iterable[Lanes]:
        # Only along the first dimension does a CPU driver put the lanes in one sub-group.
        return [Lanes(1), Lanes(0)] if device.is_cpu else [Lanes(1)]

    def dispatch_variant(self, op: Softmax, device: Capabilities, variant: Lanes) -> Dispatch:
        extents = Placement(op.input_tensors["input"]).extents
        inner, outer, second = tuple(_SET_AXES[op.axis])
        local = (1, LANES, 1) if variant.dimension else (LANES, 1, 1)
        sets = (extents[inner] * extents[outer], extents[second], extents["b"])
        operands = {
            op.axis: "member",
            inner: f"(index_t)(get_group_id(0) % {extents[inner]})",
            outer: f"(index_t)(get_group_id(0) / {extents[inner]})",
            second: "(index_t)get_group_id(1)",
            "b": "(index_t)get_group_id(2)",
        }
        constants = {
            **sub_group_constants(device, variant.dimension),
            "WORKITEMS_PER_CLASSES": LANES,
            "FULL_ROUNDS": op.classes // LANES,
            "LEFTOVERS": op.classes % LANES,
            "KEEPS_CLASSES": op.classes <= LANES * _MOST_KEPT_CLASSES,
            # clDNN's name for a workaround on the devices that have an integer dot instruction.
            "HAS_DRIVER_PROBLEMS": integer_dot(device) is not None,
            "PLACE(AT, member)": f"AT({', '.join(operands[axis] for axis in 'bfzyx')})",
        }
        sizes = tuple(count * size for count, size in zip(sets, local, strict=True))
        return Dispatch([Step(self.name, sizes, local)], constants, local_bytes=4 * LANES)
