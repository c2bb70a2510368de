"""The sizes, the constants and the instructions of ring.h and crews.h."""

from dataclasses import dataclass

from ....reference.tensors.dtypes import DType
from ...capabilities import Capabilities
from ...codegen.intrinsics import build_options, has_bulk_copies
from ...codegen.ptx import local_limit
from ...kernel import Constants
from ...key import Machine
from ..warps.fragments import exchange_bytes, fragment_constants

CREW_ITEMS = 128
CREW_LINES = 64
_LEAST_FILLER_REGISTERS = 32
_BESIDE_PRODUCT = 26
# A compute unit has this many for each item of one warpgroup, and an item may have the second.
_REGISTERS, _MOST_REGISTERS = 512, 248
# For signals and alignment, and what the driver keeps for each work-group.
_SPARE_BYTES = 2048


@dataclass(frozen=True)
class Crews:
    """Those of a work-group, of which `resident` are to share a compute unit."""

    count: int
    resident: int
    device: Capabilities

    @property
    def items(self) -> int:
        return CREW_ITEMS * (self.count + has_bulk_copies(self.device))

    @property
    def fits(self) -> bool:
        return self.items <= min(self.device.max_group_size, self.device.max_group_extents[0])

    @property
    def _entry_registers(self) -> int:
        return min(_MOST_REGISTERS, _REGISTERS // ((self.count + 1) * self.resident) // 8 * 8)

    @property
    def _all_registers(self) -> int:
        return self._entry_registers * (self.count + 1)

    @property
    def registers(self) -> int:
        """For each of a crew's items."""
        shared = self._all_registers - _LEAST_FILLER_REGISTERS
        return min(_MOST_REGISTERS, shared // self.count // 8 * 8)

    def hold(self, of_one_product: int, in_all: int) -> bool:
        """Whether an item has that many registers. The assembler fits each instruction at entry."""
        return (
            of_one_product + _BESIDE_PRODUCT <= self._entry_registers and in_all <= self.registers
        )

    @property
    def own_bytes(self) -> int:
        """The local memory that holds no tiles."""
        return _SPARE_BYTES + exchange_bytes(self.items, self.device)

    @property
    def room(self) -> int:
        """The local memory for tiles."""
        options = build_options(Machine.MATRIX_UNIT, self.device)
        return local_limit(options, self.device.local_bytes) // self.resident - self.own_bytes

    def constants(self, dtype: DType) -> Constants:
        return {
            **fragment_constants(dtype, self.device),
            "HAS_BULK": has_bulk_copies(self.device),
            "CREWS": self.count,
            "STORING_ITEMS": CREW_ITEMS * self.count,
            "ENTRY_REGISTERS": self._entry_registers,
            "CREW_REGISTERS": self.registers,
            "FILLER_REGISTERS": self._all_registers - self.count * self.registers,
        }

    def instruction(
        self, name: str, columns: int, a_across: bool | None, b_across: bool
    ) -> Constants:
        """A macro for one wgmma, which names every sum. `a_across` is None for fragments."""
        if not has_bulk_copies(self.device):
            return {}
        sums = columns // 2
        a = [f'"r"((a).{part})' for part in "xyzw"] if a_across is None else ['"l"(a)']
        inputs = [*a, '"l"(b)', '"r"((uint)(adds))']
        *names, b, adds = (f"%{number}" for number in range(sums + len(inputs)))
        left = "{" + ", ".join(names[sums:]) + "}" if a_across is None else names[-1]
        ways = ", ".join(str(int(way)) for way in (a_across, b_across) if way is not None)
        operands = f"{{{', '.join(names[:sums])}}}, {left}, {b}, p, 1, 1, {ways}"
        name_start = f"wgmma.mma_async.sync.aligned.m64n{columns}k16.f32."
        text = (
            f'"{{.reg .pred p; setp.ne.u32 p, {adds}, 0; {name_start}"'
            f' PTX_TYPE "." PTX_TYPE " {operands};}}"'
        )
        outputs = ", ".join(f'"+f"((s)[{number}])' for number in range(sums))
        statement = f'__asm__ volatile(LATE {text} : {outputs} : {", ".join(inputs)} : "memory")'
        return {f"{name}(s, a, b, adds)": statement}
