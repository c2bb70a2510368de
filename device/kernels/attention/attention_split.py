from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ....reference.ops.attention import Attention
from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.sizes import ceil_div, next_power_of_two, widest_vector
from ...kernel import Dispatch, Priority, Step, TunableKernel
from .logits import ATTENTION_KEY
from .rows import cache_count, cache_rows, row_constants, too_wide, vector_width

# Every split of every row has sums in scratch memory.
_MOST_QUERIES = 16
_MOST_BLOCK_ROWS = 8


@dataclass(frozen=True)
class Splits:
    # Of each work-group.
    rows: int
    keys: int
    lanes: int


class AttentionSplit(TunableKernel[Attention, Splits]):
    """For decoding: work-groups share out the keys, which a group's heads read together."""

    name = "attention_split"
    op = Attention
    key = ATTENTION_KEY
    boundaries = {
        # Around a split, and then around a block of rows.
        "input=1x4x1x16+1x2x{0}x16+1x2x{0}x16": (128,),
        "input=2x{}x1x8+2x1x40x8+2x1x40x24": (_MOST_BLOCK_ROWS,),
        "input=2x6x5x32+2x2x700x32+2x2x700x32:causal=last:window=127:lengths=yes": (),
        # More splits, and more columns, than there are lanes.
        "input=1x2x1x4+1x1x17000x4+1x1x17000x64": (),
        "input=1x2x2x131+1x2x150x131+1x2x150x133:mask=added": (),
    }

    def validate(self, op: Attention, device: Capabilities) -> str | None:
        if op.queries > _MOST_QUERIES:
            return f"there are over {_MOST_QUERIES} queries"
        return too_wide(op)

    def priority(self, op: Attention, device: Capabilities) -> Priority:
        # A CPU fills its vectors with rows sooner than a GPU fills its compute units.
        is_few = cache_rows(op) <= (1 if device.is_cpu else 4) * _MOST_BLOCK_ROWS
        return Priority.P3 if is_few else Priority.P5

    def variants(self, op: Attention, device: Capabilities) -> Iterable[Splits]:
        most = min(_MOST_BLOCK_ROWS, next_power_of_two(cache_rows(op)))
        if device.is_cpu:
            sizes = [(keys, 1) for keys in (128, 512)]
        else:
            pairs = ((128, 128), (256, 256), (64, 64), (512, 128))
            sizes = [(keys, device.group_size(lanes)) for keys, lanes in pairs]
            # Smaller blocks of rows make more work-groups, where a short cache leaves units idle.
            splits = cache_count(op) * ceil_div(_longest_band(op), sizes[0][0])
            while most > 2 and splits * ceil_div(cache_rows(op), most) < device.compute_units:
                most //= 2
        offered = [Splits(rows, *size) for rows in (most, ceil_div(most, 2)) for size in sizes]
        return sorted(offered, key=lambda each: _local_bytes(op, device, each) > device.local_bytes)

    def dispatch_variant(self, op: Attention, device: Capabilities, variant: Splits) -> Dispatch:
        lanes, width = variant.lanes, _value_width(op, device)
        key_width = vector_width(op, widest_vector(op.cache_dtype, device), "input_1")
        splits = ceil_div(_longest_band(op), variant.keys)
        constants = {
            **row_constants(op, device, rows=variant.rows, teams=1, lanes=lanes),
            "SPLIT": variant.keys,
            "SPLITS": splits,
            "TURNS": variant.keys // lanes,
            "KEY_WIDTH": key_width,
            "KEY_VECTORS": op.head_size // key_width,
            "WIDTH": width,
            "COLUMN_LANES": min(lanes, next_power_of_two(op.value_size // width)),
        }
        rows = cache_count(op) * cache_rows(op)
        blocks = cache_count(op) * ceil_div(cache_rows(op), variant.rows)
        steps = [
            Step("attend_splits", (blocks * splits * lanes,), (lanes,)),
            Step(self.name, (rows * lanes,), (lanes,)),
        ]
        sizes = {"split_tops": 1, "split_totals": 1, "split_sums": op.value_size}
        scratch = {name: Tensor((rows * splits * n,), DType.F32) for name, n in sizes.items()}
        return Dispatch(steps, constants, scratch, _local_bytes(op, device, variant))


def _longest_band(op: Attention) -> int:
    """Of all the queries together, at any length."""
    stop = int(op.band(np.array(op.queries - 1), op.cache_size)[1])
    return min(stop, op.window + op.queries - 1) if op.window else stop


def _value_width(op: Attention, device: Capabilities) -> int:
    return vector_width(op, widest_vector(op.cache_dtype, device), "input_2", "output")


def _local_bytes(op: Attention, device: Capabilities, splits: Splits) -> int:
    of_row = op.head_size + splits.keys + splits.lanes
    return 4 * (splits.rows * of_row + splits.lanes * _value_width(op, device))
