from collections.abc import Iterable
from dataclasses import replace

from ....reference.bounds.arithmetic import Arithmetic
from ....reference.ops.attention import Attention
from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.intrinsics import has_bulk_copies, matrix_unit
from ...codegen.placement import Placement
from ...codegen.sizes import evenly
from ...kernel import Dispatch, Priority, Step, TunableKernel
from ...key import Machine
from ..bulk.views import Dimension, View, with_views
from ..tiles.contraction import of_tensor_cores
from ..warps.fragments import in_halves, with_counters
from .logits import ATTENTION_KEY, logit_constants
from .rows import cache_count
from .schedules import Schedule, Shape, schedules

# A row's sums are in registers.
_LARGEST_HEAD = 256
_TUNED_SHAPES = 12
# Jobs that run together read caches of about this size, which the device's own cache then holds.
_BAND_BYTES = 12 << 20
_LOADED = {"QUERY": "input", "KEY": "input_1", "VALUE": "input_2"}


def _view(op: Attention, name: str) -> View:
    at = Placement(op.tensors[name])
    return View(name, at.offset, [Dimension(a, at.extents[a], at.pitches[a]) for a in "xfyb"])


class AttentionTensorTiles(TunableKernel[Attention, Shape]):
    """Both products on the tensor cores. Few tiles of queries are split along the keys."""

    name = "attention_tensor_tiles"
    op = Attention
    key = replace(
        in_halves(ATTENTION_KEY, Machine.MATRIX_UNIT),
        features=[name for name in ATTENTION_KEY.feature_names if name != "cache_dtype"],
    )
    boundaries = {
        # Around a tile of queries and of keys, and then heads that end inside a slab.
        "input=1x1x{0}x8+1x1x{0}x8+1x1x{0}x8:causal=first": (64,),
        "input=1x6x5x72+1x2x21x72+1x2x21x88": (),
        "input=1x2x3x256+1x1x70x256+1x1x70x256": (),
        # Tiles that the band or the mask hides, on both sides.
        "input=2x6x50x16+2x2x330x16+2x2x330x24:causal=last:window=70:lengths=yes": (),
        "input=2x4x19x16+2x2x270x16+2x2x270x64:mask=bool,added:mask_shape=2x4x19x270": (),
        # Slices, some of which a length leaves empty; more heads than a tile has lines.
        "input=2x4x1x64+2x1x2000x64+2x1x2000x64:lengths=yes": (),
        "input=1x142x2x8+1x1x9x8+1x1x9x8": (),
        # More jobs than a GPU has compute units.
        "input=23x12x2x8+23x12x3x8+23x12x3x64": (),
    }

    def validate(self, op: Attention, device: Capabilities) -> str | None:
        if max(op.head_size, op.value_size) > _LARGEST_HEAD:
            return f"a head has over {_LARGEST_HEAD} elements"
        return next(filter(None, (_view(op, name).refusal() for name in _LOADED.values())), None)

    def priority(self, op: Attention, device: Capabilities) -> Priority:
        # Without a matrix unit it is there to be verified.
        return Priority.P2 if matrix_unit(device) else Priority.P9

    def declared(self, op: Attention, device: Capabilities) -> Arithmetic:
        return of_tensor_cores(device) | Arithmetic[f"{op.dtype.name}_PROBABILITIES"]

    def variants(self, op: Attention, device: Capabilities) -> Iterable[Shape]:
        ranked = sorted(schedules(op, device, _can_stage(op)), key=lambda each: each.estimated_us)
        # Where nothing fits, the selector rejects the smallest and says why.
        return [each.shape for each in ranked[:_TUNED_SHAPES]] or [Shape(1, 32)]

    def dispatch_variant(self, op: Attention, device: Capabilities, variant: Shape) -> Dispatch:
        schedule = Schedule(op, device, _can_stage(op), variant)
        crews, (heads, queries), (stages, staged) = schedule.crews, schedule.tile, schedule.ring
        cache_bytes = 2 * op.cache_size * (op.head_size + op.value_size)
        constants = {
            **logit_constants(op),
            **crews.constants(op.dtype),
            **crews.instruction("WITH_KEYS", variant.keys, False, False),
            **crews.instruction("WITH_VALUES", schedule.columns, None, True),
            "CACHES": cache_count(op),
            "BAND": evenly(cache_count(op), max(1, _BAND_BYTES // cache_bytes)),
            "TILE_HEADS": heads,
            "TILE_QUERIES": queries,
            "TILE_KEYS": variant.keys,
            "SLICES": variant.slices,
            "OVERLAPS": variant.overlaps and has_bulk_copies(device),
            "WORKERS": schedule.workers,
            "STAGES": stages,
            "STAGED": staged,
            "RESULT_LINES": schedule.lines,
            "RESULT_COLUMNS": schedule.columns,
            "RESULT_WIDTH": 2 if _view(op, "output").is_aligned(2) else 1,
        }
        own, of_cache = {"f": heads, "y": queries}, {"y": variant.keys}
        views = {
            name: (_view(op, buffer), own if buffer in ("input", "output") else of_cache)
            for name, buffer in (_LOADED | {"RESULT": "output"}).items()
        }
        step = Step(self.name, (schedule.workers * crews.items,), (crews.items,))
        dispatch = Dispatch([step], constants, local_bytes=schedule.tile_bytes + crews.own_bytes)
        counters = int(has_bulk_copies(device) and schedule.jobs > schedule.workers)
        if variant.slices > 1:
            kept = Tensor((schedule.jobs * heads * queries * (op.value_size + 4),), DType.F32)
            dispatch = replace(dispatch, scratch={"slice_sums": kept})
            counters += schedule.tiles
        return with_views(views, device, with_counters(counters, device, dispatch))


def _can_stage(op: Attention) -> bool:
    return op.out_dtype is op.dtype and not _view(op, "output").refusal()
