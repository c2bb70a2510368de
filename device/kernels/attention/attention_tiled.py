from collections.abc import Iterable
from dataclasses import dataclass

from ....reference.ops.attention import Attention
from ...capabilities import Capabilities
from ...codegen.sizes import ceil_div, round_up
from ...kernel import Dispatch, Priority, Step, TunableKernel
from .logits import ATTENTION_KEY
from .rows import cache_count, cache_rows, row_constants, too_wide, vector_width

# Keys are compared as ints.
_MOST_KEYS = 2**30
_MOST_SUMS_IN_REGISTERS = 128


@dataclass(frozen=True)
class Tiles:
    # Of each team, which holds them in one vector.
    rows: int
    teams: int
    lanes: int
    # What each lane takes of a tile's keys, and of a chunk's columns.
    keys: int
    run: int

    def sums(self, op: Attention) -> int:
        return self.rows * round_up(ceil_div(op.value_size, self.lanes), self.run)

    def sizes(self, op: Attention) -> dict[str, int]:
        tile, chunk = self.lanes * self.keys, self.lanes * self.run
        # Lines of local arrays get a spare vector, so that lanes meet different banks.
        spare = int(self.lanes > 1)
        return {
            "TILE": tile,
            "CHUNK": chunk,
            "KEY_CHUNKS": ceil_div(op.head_size, chunk),
            "VALUE_CHUNKS": ceil_div(op.value_size, chunk),
            "QUERY_PITCH": round_up(op.head_size, chunk) + spare,
            "WEIGHT_PITCH": tile + spare,
            "STAGED_PITCH": chunk + spare * self.run,
        }

    def local_bytes(self, op: Attention) -> int:
        sizes = self.sizes(op)
        of_row = sizes["QUERY_PITCH"] + sizes["WEIGHT_PITCH"] + self.lanes
        # The last term is for a flag, and for aligning the arrays.
        return 4 * (self.teams * self.rows * of_row + sizes["TILE"] * sizes["STAGED_PITCH"]) + 128


# The best first. Later ones suit wider heads, less local memory and smaller work-groups.
_ON_GPU = (
    Tiles(4, 8, 16, 4, 4),
    Tiles(4, 16, 8, 8, 4),
    Tiles(4, 16, 8, 4, 4),
    Tiles(4, 8, 16, 2, 4),
    Tiles(4, 4, 16, 2, 4),
    Tiles(4, 8, 8, 4, 4),
    Tiles(2, 4, 16, 2, 4),
    Tiles(2, 2, 8, 2, 4),
)
# A CPU's item works alone, with as many sums as it has registers for.
_ON_CPU = (Tiles(16, 1, 1, 16, 16), Tiles(8, 1, 1, 8, 8), Tiles(4, 1, 1, 8, 8))


class AttentionTiled(TunableKernel[Attention, Tiles]):
    """For prompts: a work-group takes a block of queries through the tiles that they see."""

    name = "attention_tiled"
    op = Attention
    key = ATTENTION_KEY
    boundaries = {
        # Around a block of rows and a tile of keys, and then around a chunk of columns.
        "input=1x1x{0}x8+1x1x{0}x8+1x1x{0}x8:causal=first": (64,),
        "input=1x2x18x{0}+1x2x21x{0}+1x2x21x{0}": (32, 64),
        # Tiles that the band or the mask hides, on both sides.
        "input=2x6x50x16+2x2x230x16+2x2x230x20:causal=last:window=70:lengths=yes": (),
        "input=2x4x19x12+2x2x530x12+2x2x530x36:mask=bool,added:mask_shape=2x4x19x530": (),
    }

    def validate(self, op: Attention, device: Capabilities) -> str | None:
        return "there are over 2^30 keys" if op.cache_size > _MOST_KEYS else too_wide(op)

    def priority(self, op: Attention, device: Capabilities) -> Priority:
        return Priority.P4

    def variants(self, op: Attention, device: Capabilities) -> Iterable[Tiles]:
        def fits(tiles: Tiles) -> bool:
            size = tiles.teams * tiles.lanes
            has_registers = device.is_cpu or tiles.sums(op) <= _MOST_SUMS_IN_REGISTERS
            has_room = tiles.local_bytes(op) <= device.local_bytes
            return has_registers and has_room and device.group_size(size) == size

        def is_wasteful(tiles: Tiles) -> bool:
            is_too_wide = device.is_cpu and tiles.rows > max(8, device.float_vector_width)
            return is_too_wide or tiles.rows * tiles.teams >= 2 * max(8, cache_rows(op))

        offered = _ON_CPU if device.is_cpu else _ON_GPU
        return sorted(filter(fits, offered), key=is_wasteful) or _ON_CPU[-1:]

    def dispatch_variant(self, op: Attention, device: Capabilities, variant: Tiles) -> Dispatch:
        rows, teams, lanes = variant.rows, variant.teams, variant.lanes
        constants = {
            **row_constants(op, device, rows=rows, teams=teams, lanes=lanes),
            "CACHES": cache_count(op),
            "WIDTH": rows,
            "LANE_KEYS": variant.keys,
            "RUN": variant.run,
            **variant.sizes(op),
            "KEY_WIDTH": vector_width(op, variant.run, "input_1"),
            "VALUE_WIDTH": vector_width(op, variant.run, "input_2"),
        }
        groups, size = cache_count(op) * ceil_div(cache_rows(op), rows * teams), teams * lanes
        step = Step(self.name, (groups * size,), (size,))
        return Dispatch([step], constants, local_bytes=variant.local_bytes(op))
