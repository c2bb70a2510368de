from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from math import prod
from typing import ClassVar

from ....reference.tensors.dtypes import DATA_TYPES, DType
from ...capabilities import Capabilities
from ...codegen.intrinsics import integer_dot
from ...codegen.placement import Placement
from ...codegen.sizes import ceil_div, next_power_of_two
from ...codegen.windows import Window, window_constants
from ...kernel import Constants, Dispatch, OpT, Priority, Step, TunableKernel
from ...key import Feature, Key, Machine

_GROUP_SIZE = 128
# With fewer work items than this, a GPU's compute unit waits on memory.
_ITEMS_PER_COMPUTE_UNIT = 512


@dataclass(frozen=True)
class Packing:
    layouts: tuple[str, ...]
    weights_layout: str
    # One block of the weights: the features that a step reads, and the outputs that an item makes.
    features: int
    outputs: int

    def key(self, features: Feature, out_layouts: Collection[str]) -> Key:
        return Key(
            dtypes=(DType.I8, DType.U8),
            out_dtypes=DATA_TYPES,
            layouts=self.layouts,
            out_layouts=out_layouts,
            weights_layouts=(self.weights_layout,),
            features=features,
            machine=Machine.INTEGER_DOT,
        )


MMAD = Packing(("byxf_af32", "fs_bs_yx_bsv4_fsv32"), "os_is_yx_isa8_osv8_isv4", 32, 8)
IMAD = Packing(("b_fs_yx_fsv4",), "os_is_yx_osv16_isv4", 4, 16)


@dataclass(frozen=True)
class Sharing:
    """The output positions of one work item, and the items that share each sum."""

    rows: int
    lanes: int


class PackedDots(TunableKernel[OpT, Sharing]):
    """A work item makes one block of outputs at a few positions, four products at a time."""

    packing: ClassVar[Packing]

    @abstractmethod
    def geometry(self, op: OpT) -> tuple[int, Mapping[str, Window]]:
        """The number of groups, and the window along each spatial axis."""

    def priority(self, op: OpT, device: Capabilities) -> Priority:
        if op.layout in self.packing.layouts:
            # A CPU has no fast form of these dots, so its register tiles come first.
            return Priority.P4 if device.is_cpu else Priority.P1
        # Behind a reorder it is only worth taking for a GPU's dot instruction.
        return Priority.P2 if integer_dot(device) and not device.is_cpu else Priority.P8

    def _extents(self, op: OpT) -> tuple[int, int, int, int]:
        """Output positions, blocks of outputs, taps, and slices of the features."""
        weights = op.tensors["weights"].shape
        return (
            prod(op.output_shape) // weights[0],
            ceil_div(weights[0], self.packing.outputs),
            prod(weights[2:]),
            ceil_div(weights[1], self.packing.features),
        )

    def variants(self, op: OpT, device: Capabilities) -> Iterable[Sharing]:
        positions, blocks, taps, slices = self._extents(op)
        for most_rows in (4, 8, 2, 1):
            rows = min(most_rows, positions)
            if device.is_cpu:
                yield Sharing(rows, 1)
                continue
            items = ceil_div(positions, rows) * blocks
            wanted = ceil_div(_ITEMS_PER_COMPUTE_UNIT * device.compute_units, items)
            for lanes in (wanted, ceil_div(wanted, 4), 4 * wanted):
                yield Sharing(rows, device.group_size(min(lanes, taps * slices, _GROUP_SIZE)))

    def dispatch_variant(self, op: OpT, device: Capabilities, variant: Sharing) -> Dispatch:
        positions, blocks, _, slices = self._extents(op)
        parts, along = self.geometry(op)
        room = 1 if device.is_cpu else device.group_size(_GROUP_SIZE) // variant.lanes
        row_lanes = min(room, next_power_of_two(ceil_div(positions, variant.rows)))
        size, tiles = row_lanes * variant.lanes, ceil_div(positions, row_lanes * variant.rows)
        constants: Constants = {
            **window_constants(along),
            "INTEGER_DOT": integer_dot(device) or "NONE",
            "WORDS": self.packing.features // 4,
            "OUTPUTS": self.packing.outputs,
            "OUTPUT_BLOCKS": blocks,
            "FILTERS_PER_GROUP": op.output_shape[1] // parts,
            "POSITIONS": positions,
            "SLICES": slices,
            "ROWS": variant.rows,
            "ROW_LANES": row_lanes,
            "SUM_LANES": variant.lanes,
            "SLICE_LANES": min(variant.lanes, next_power_of_two(slices)),
            "STORES_QUADS": Placement(op.tensors["output"]).vector_width("f", 4) == 4,
        }
        step = Step(self.name, (tiles * blocks * size,), (size,))
        return Dispatch([step], constants, local_bytes=4 * self.packing.outputs * size)
