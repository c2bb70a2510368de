from abc import abstractmethod
from collections.abc import Iterable, Mapping
from math import isqrt

from ....reference.bounds.arithmetic import Arithmetic
from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.intrinsics import has_bulk_copies
from ...codegen.loop_nest import Axis, LoopNest
from ...codegen.sizes import ceil_div, evenly
from ...kernel import Constants, Dispatch, OpT, Priority, Step, TunableKernel
from ..tiles.contraction import GemmKernel, of_tensor_cores
from ..warps.fragments import STEP, with_counters
from .boxed import Boxed
from .schedules import Schedule, Shape, Task, schedules
from .views import View, with_views

_TUNED_SHAPES = 16


def _starts(indices: Mapping[str, int], box: Mapping[str, int], counter: str) -> dict[str, str]:
    """OpenCL C for where the box of that number starts along each index."""
    sides = {name: box.get(name, 1) for name in indices}
    nest = LoopNest(Axis(ceil_div(indices[name], n), {name: n}) for name, n in sides.items())
    return {name: nest.expression(name).replace("(i)", f"({counter})") for name in indices}


def _corners(schedule: Schedule, views: Mapping[str, View]) -> Constants:
    product, box, is_coded = schedule.task.product, schedule.box, schedule.task.code_bytes
    rows, columns = ("job.right", "job.left") if is_coded else ("job.left", "job.right")
    starts = _starts(product.groups, box, "job.group") | _starts(product.depth, box, "step")
    starts |= _starts(product.rows, box, rows) | _starts(product.columns, box, columns)
    for name, last in schedule.last_starts.items():
        starts[name] = f"min((index_t)({starts[name]}), (index_t){last})"
    return {
        f"{name}_CORNER(job, step)": view.corner(lambda index: starts.get(index, "0"))
        for name, view in views.items()
    }


class BulkTiles(TunableKernel[OpT, Shape]):
    """Work-groups stay resident, and take tile after tile of both operands as they lie."""

    @staticmethod
    def boundaries_of(case: str) -> dict[str, tuple[int, ...]]:
        """`case` has a place for each of `rows`, `columns` and `depth`."""
        return {
            case.format(rows="{}", columns=72, depth=16): (64,),
            case.format(rows=5, columns=24, depth=72): (),
            # Enough steps to go round the ring, and then enough for slices.
            case.format(rows=72, columns=136, depth=840): (),
            case.format(rows=40, columns=16, depth=4096): (),
        }

    @abstractmethod
    def boxed(self, op: OpT) -> Boxed: ...

    def code_bytes(self, op: OpT) -> int:
        """Of one column in one step, for weights that are packed codes."""
        return 0

    def validate(self, op: OpT, device: Capabilities) -> str | None:
        product = self.boxed(op)
        of_factor = None if self.code_bytes(op) else product.factor.refusal()
        return product.source.refusal() or of_factor or product.result.excess()

    def priority(self, op: OpT, device: Capabilities) -> Priority:
        # Without bulk copies it is there to be verified.
        return Priority.P1 if has_bulk_copies(device) else Priority.P9

    def declared(self, op: OpT, device: Capabilities) -> Arithmetic:
        return of_tensor_cores(device)

    def task(self, op: OpT, device: Capabilities) -> Task:
        product = self.boxed(op)
        can_stage = op.out_dtype is op.dtype and not product.result.refusal()
        return Task(product, device, can_stage, self.code_bytes(op))

    def variants(self, op: OpT, device: Capabilities) -> Iterable[Shape]:
        ranked = sorted(schedules(self.task(op, device)), key=lambda each: each.estimated_us)
        # Where nothing fits, the selector rejects the smallest and says why.
        return [each.shape for each in ranked[:_TUNED_SHAPES]] or [Shape(1, 1, 32)]

    def dispatch_variant(self, op: OpT, device: Capabilities, variant: Shape) -> Dispatch:
        schedule = Schedule(task := self.task(op, device), variant)
        product, crews, box = task.product, schedule.crews, schedule.box
        (rows, columns), (stages, staged) = schedule.result_size, schedule.ring
        groups, left_tiles, right_tiles, steps = schedule.counts
        sides = {"LEFT": product.source, "RIGHT": product.factor}
        sides = {"RIGHT": product.source} if task.code_bytes else sides
        across = {name: product.is_across(view) for name, view in sides.items()}
        # The jobs that run together should make a square.
        band = isqrt(schedule.workers * variant.lines // schedule.left_lines)
        bias_width = 2 if product.bias.is_aligned(2) else 1
        column, extent = next(iter(product.columns.items()))
        has_whole_columns = extent % columns == 0 or column in schedule.last_starts
        constants = {
            **crews.constants(op.dtype),
            **crews.instruction("PRODUCT", variant.lines, across.get("LEFT"), across["RIGHT"]),
            **product.scaling,
            **_corners(schedule, sides | {"RESULT": product.result}),
            "BLOCKS": variant.blocks,
            "RIGHT_LINES": variant.lines,
            "SLICES": variant.slices,
            "GROUPS": groups,
            "LEFT_TILES": left_tiles,
            "RIGHT_TILES": right_tiles,
            "STEPS": steps,
            "BAND": evenly(left_tiles, max(1, band)),
            "WORKERS": schedule.workers,
            "STAGES": stages,
            "STAGED": staged,
            "RESULT_LINES": rows,
            "RESULT_COLUMNS": columns,
            "RESULT_WIDTH": 2 if product.result.is_aligned(2) else 1,
            "HAS_WHOLE_COLUMNS": has_whole_columns,
            "BIAS_VIEW": product.bias.literal(box),
            "BIAS_WIDTH": bias_width,
        }
        for name, lines in (("LEFT", schedule.left_lines), ("RIGHT", variant.lines)):
            if name in sides:
                piece = STEP if across[name] else lines
                constants[f"{name}_ACROSS"], constants[f"{name}_PIECE_LINES"] = across[name], piece
                constants[f"{name}_PIECES"] = ceil_div(lines, piece)
        step = Step(self.name, (schedule.workers * crews.items,), (crews.items,))
        tiles = schedule.tiles if variant.slices > 1 else 0
        sums = tiles * variant.slices * rows * columns
        scratch = {"slice_sums": Tensor((sums,), DType.F32)} if sums else {}
        dispatch = Dispatch([step], constants, scratch, schedule.tile_bytes + crews.own_bytes)
        views = {name: (view, box) for name, view in (sides | {"RESULT": product.result}).items()}
        return with_views(views, device, with_counters(tiles, device, dispatch))


class ContractedTiles(GemmKernel[OpT], BulkTiles[OpT]):
    def boxed(self, op: OpT) -> Boxed:
        return Boxed.of(self.contraction(op))
