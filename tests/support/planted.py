"""Kernels that misbehave. They are for CPU drivers only: on a GPU a hang can take the machine."""

from clverify.device.arguments import LocalMemory
from clverify.device.kernel import Dispatch, Kernel, Step
from clverify.device.key import Feature, Key
from clverify.reference.ops.reorder import Reorder
from clverify.reference.tensors.dtypes import FLOATS


class Planted(Kernel[Reorder]):
    op = Reorder
    key = Key(dtypes=FLOATS, features=Feature.ANY_TENSOR)

    def __init__(self, fault, group_size=1):
        self.name = fault
        self.group_size = group_size

    def dispatch(self, op, device):
        size = op.output_tensors["output"].size
        step = Step("copy", (size,), (self.group_size,))
        return Dispatch([step], {f"FAULT_{self.name.upper()}": 1})


class Greedy(Planted):
    """Takes local memory that it does not declare, so only a build shows that it cannot run."""

    def dispatch(self, op, device):
        arguments = ("input", "output", LocalMemory(64 << 20))
        return Dispatch([Step("copy_with_room", (1,), (1,), arguments=arguments)])
