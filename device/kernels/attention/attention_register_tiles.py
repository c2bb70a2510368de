from collections.abc import Iterable
from dataclasses import dataclass

from ....reference.ops.attention import Attention
from ...capabilities import Capabilities
from ...codegen.sizes import ceil_div, evenly, round_up
from ...kernel import Dispatch, Priority, Step, TunableKernel
from .logits import ATTENTION_KEY
from .rows import cache_count, cache_rows, row_constants, too_wide, vector_width

# The rows in one vector.
_STRIP = 16
# Keys are compared as ints.
_MOST_KEYS = 2**30
# Enough for threads that run at different speeds to end together.
_ITEMS_PER_UNIT = 4


@dataclass(frozen=True)
class Strips:
    # Of each work item.
    strips: int
    # Of a tile.
    keys: int
    # The vectors of sums in registers.
    run: int

    def local_bytes(self, op: Attention) -> int:
        columns = op.head_size + round_up(op.value_size, self.run)
        # The last term is for aligning the arrays.
        return 4 * ((self.strips * _STRIP + self.keys) * columns + self.keys * _STRIP) + 128


class AttentionRegisterTiles(TunableKernel[Attention, Strips]):
    """For prompts on CPUs: a lone item takes a few strips of rows through the keys."""

    name = "attention_register_tiles"
    op = Attention
    key = ATTENTION_KEY
    boundaries = {
        # A partial strip, block, tile and run of columns, and tiles that only some strips see.
        "input=2x6x50x13+2x2x230x13+2x2x230x21:causal=last:window=70:lengths=yes": (),
        "input=1x2x19x16+1x1x130x16+1x1x130x16:mask=bool:cache_dtype=f16": (),
    }

    def validate(self, op: Attention, device: Capabilities) -> str | None:
        return "there are over 2^30 keys" if op.cache_size > _MOST_KEYS else too_wide(op)

    def priority(self, op: Attention, device: Capabilities) -> Priority:
        # With fewer rows, most of each vector is idle.
        return Priority.P3 if device.is_cpu and cache_rows(op) > _STRIP // 2 else Priority.P9

    def variants(self, op: Attention, device: Capabilities) -> Iterable[Strips]:
        # A vector of sums is two registers or more on a narrower CPU.
        run = 16 if device.float_vector_width >= _STRIP else 4
        strips = ceil_div(cache_rows(op), _STRIP)
        blocks = ceil_div(_ITEMS_PER_UNIT * device.compute_units, cache_count(op))
        offered = [
            Strips(evenly(strips, min(most, ceil_div(strips, blocks))), keys, run)
            for most, keys in ((8, 64), (4, 32), (1, 16))
        ]
        fitting = [each for each in offered if each.local_bytes(op) <= device.local_bytes]
        # Where nothing fits, the selector rejects the smallest and says why.
        return fitting or offered[-1:]

    def dispatch_variant(self, op: Attention, device: Capabilities, variant: Strips) -> Dispatch:
        constants = {
            **row_constants(op, device, rows=_STRIP, teams=variant.strips, lanes=1),
            # One item plays all the teams.
            "TEAMS": 1,
            "STRIPS": variant.strips,
            "WIDTH": _STRIP,
            "TILE": variant.keys,
            "RUN": variant.run,
            "VALUE_PITCH": round_up(op.value_size, variant.run),
            "KEY_WIDTH": vector_width(op, _STRIP, "input_1"),
            "VALUE_WIDTH": vector_width(op, _STRIP, "input_2"),
        }
        items = cache_count(op) * ceil_div(cache_rows(op), _STRIP * variant.strips)
        step = Step(self.name, (items,), (1,))
        return Dispatch([step], constants, local_bytes=variant.local_bytes(op))
