"""Cuts tensors that are traversed together into aligned vectors, one for each work item."""

from dataclasses import dataclass
from typing import Self

from ...reference.op import Op
from ..capabilities import Capabilities
from ..kernel import Constants
from .loop_nest import LoopNest
from .placement import ALL_AXES
from .sizes import widest_vector
from .strides import Strides


@dataclass(frozen=True)
class Vectors:
    elements: LoopNest
    width: int
    targets: tuple[str, ...]

    @classmethod
    def over(cls, op: Op, device: Capabilities, **tensors: Strides) -> Self:
        """The first tensor gives the extents and the order."""
        elements, most = LoopNest.over(ALL_AXES, **tensors), widest_vector(op.dtype, device)
        width = min(elements.operand_width(t, at.offset, [], most) for t, at in tensors.items())
        return cls(elements, width, tuple(tensors))

    @property
    def count(self) -> int:
        return self.elements.size // self.width

    def constants(self) -> Constants:
        constants: dict[str, int | str] = {"WIDTH": self.width}
        for target in self.targets:
            constants[f"{target}_ELEMENT(i)"] = self.elements.expression(target)
            constants[f"{target}_WIDTH"] = self.width if self.elements.step(target) else 1
        return constants
