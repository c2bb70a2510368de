from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile

from ....reference.ops.reorder import Reorder
from ....reference.tensors.dtypes import DATA_TYPES
from ...capabilities import Capabilities
from ...codegen.loop_nest import LoopNest
from ...codegen.sizes import ceil_div, next_power_of_two
from ...codegen.strides import Strides
from ...kernel import Dispatch, OpT, Priority, Step, TunableKernel
from ...key import Feature, Key

SIDE = 64
# A smaller one leaves most of a work-group idle, and is so short that the caches hide its order.
_SMALLEST_PLANE = 512


@dataclass(frozen=True)
class Transpose:
    """The tile's extents along the input's memory and across it, and the work-group's size."""

    along: int
    across: int
    group: int


def _orders(operands: dict[str, Strides]) -> list[str]:
    """The axes longer than 1 of the input and of the output, fastest first."""
    return [
        "".join(axis for axis in at.fastest_first if at.extents[axis] > 1)
        for at in operands.values()
    ]


def _nests(operands: dict[str, Strides]) -> tuple[LoopNest, LoopNest, LoopNest]:
    """The input's fastest axes, the output's, and the rest."""
    read, written = _orders(operands)
    along = read.partition(written[0])[0]
    across = "".join(takewhile(lambda axis: axis not in along, written))
    rest = "".join(axis for axis in read if axis not in along + across)
    return (
        LoopNest.over(along, **operands),
        LoopNest.over(across, **dict(reversed(operands.items()))),
        LoopNest.over(rest, **operands),
    )


class TransposeKernel(TunableKernel[OpT, Transpose]):
    """A transpose through local memory, so that reads and writes both follow memory."""

    def output_strides(self, op: OpT) -> Strides:
        """By the input's axes."""
        return Strides.of(op.tensors["output"])

    def _operands(self, op: OpT) -> dict[str, Strides]:
        return {"INPUT": Strides.of(op.tensors["input"]), "OUTPUT": self.output_strides(op)}

    def validate(self, op: OpT, device: Capabilities) -> str | None:
        read, written = _orders(self._operands(op))
        if read[:1] == written[:1]:
            return "the input and the output have the same fastest axis"
        return None

    def priority(self, op: OpT, device: Capabilities) -> Priority:
        if op.layout not in self.key.layouts or self.validate(op, device):
            return Priority.LAST  # the reorder before it could as well do the whole job
        along, across, _ = _nests(self._operands(op))
        return Priority.P4 if along.size * across.size >= _SMALLEST_PLANE else Priority.LAST

    def variants(self, op: OpT, device: Capabilities) -> Iterable[Transpose]:
        longest, widest = (next_power_of_two(nest.size) for nest in _nests(self._operands(op))[:2])
        for area, group in ((SIDE**2, 256), (SIDE**2, 128), (SIDE**2 // 4, 128)):
            # Where one side is short, the other takes up the room.
            along = min(longest, area // min(widest, int(area**0.5)))
            across = min(widest, area // along)
            yield Transpose(along, across, device.group_size(1 if device.is_cpu else group))

    def dispatch_variant(self, op: OpT, device: Capabilities, variant: Transpose) -> Dispatch:
        operands = self._operands(op)
        along, across, rest = _nests(operands)

        def width(name: str, nest: LoopNest, other: LoopNest, side: int) -> int:
            most = min(side, 16 // op.tensors[name.lower()].dtype.itemsize)
            return nest.vector_width(name, operands[name].offset, [other, rest], most)

        nests = {"ALONG": along, "ACROSS": across, "REST": rest}
        constants: dict[str, int | str] = {
            f"{tensor}_{name}(i)": nest.expression(tensor)
            for tensor in operands
            for name, nest in nests.items()
        }
        constants |= {
            "ALONG": along.size,
            "ACROSS": across.size,
            "TILE_ALONG": variant.along,
            "TILE_ACROSS": variant.across,
            "GROUP_SIZE": variant.group,
            "LOAD_WIDTH": width("INPUT", along, across, variant.along),
            "STORE_WIDTH": width("OUTPUT", across, along, variant.across),
        }
        tiles = ceil_div(along.size, variant.along) * ceil_div(across.size, variant.across)
        step = Step(self.name, (tiles * rest.size * variant.group,), (variant.group,))
        return Dispatch([step], constants, local_bytes=4 * variant.across * (variant.along + 1))


class ReorderTiled(TransposeKernel[Reorder]):
    name = "reorder_tiled"
    op = Reorder
    key = Key(
        dtypes=DATA_TYPES,
        layouts=("bf", "fb", "bfyx", "byxf", "yxfb", "fyxb"),
        features=Feature.ANY_TENSOR,
    )
    boundaries = {
        "input=2x{0}x1x{0}:out_layout=byxf": (SIDE,),
        "input=70x72:out_layout=fb": (),
        "input=2x32x6x16,3x3x40x36:out_layout=byxf,yxfb,fyxb": (),
        "input=12x20,48x16:layout=fb:out_layout=bf": (),
        "input=2x48x4x8,2x3x5x7:layout=byxf:out_layout=bfyx": (),
    }

    def validate(self, op: Reorder, device: Capabilities) -> str | None:
        return "it subtracts no mean" if op.mean != "none" else super().validate(op, device)
