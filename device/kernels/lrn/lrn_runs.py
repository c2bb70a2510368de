from collections.abc import Iterable
from dataclasses import dataclass

from ....reference.ops.lrn import Lrn
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.loop_nest import LoopNest
from ...codegen.placement import Placement
from ...codegen.sizes import ceil_div, evenly, one_item_each, widest_vector
from ...kernel import Dispatch, Priority, TunableKernel
from ...key import Feature, Key
from .lrn_ref import lrn_constants

# A window and a run of vectors must fit in registers.
_LONGEST_WINDOW = 15
_RUNS = (8, 4, 16, 2)


@dataclass(frozen=True)
class RunLength:
    features: int


class LrnRuns(TunableKernel[Lrn, RunLength]):
    """A work item makes a run of features at a vector of positions."""

    name = "lrn_runs"
    op = Lrn
    key = Key(dtypes=FLOATS, features=Feature.ANY_TENSOR | Feature.ACTIVATION)
    boundaries = {
        "input=2x{}x4x8": _RUNS[:1],
        "input=3x17:size={}": (2, _LONGEST_WINDOW),
        "input=2x19x5x15,2x9x2x2x4": (),
    }

    def validate(self, op: Lrn, device: Capabilities) -> str | None:
        return f"size is above {_LONGEST_WINDOW}" if op.size > _LONGEST_WINDOW else None

    def priority(self, op: Lrn, device: Capabilities) -> Priority:
        return Priority.P5

    def variants(self, op: Lrn, device: Capabilities) -> Iterable[RunLength]:
        return [RunLength(evenly(op.input[1], most)) for most in _RUNS]

    def dispatch_variant(self, op: Lrn, device: Capabilities, variant: RunLength) -> Dispatch:
        operands = {name.upper(): Placement(op.tensors[name]) for name in ("input", "output")}
        features, positions = LoopNest.over("f", **operands), LoopNest.over("bzyx", **operands)
        most = widest_vector(op.dtype, device)
        width = min(
            positions.vector_width(name, at.offset, [features], most)
            for name, at in operands.items()
        )
        constants = {
            **lrn_constants(op),
            **{f"{name}_FEATURE(i)": features.expression(name) for name in operands},
            **{f"{name}_POSITION(i)": positions.expression(name) for name in operands},
            "BETA_IS_THREE_QUARTERS": op.beta == 0.75,
            # Neighbouring items read neighbouring memory.
            "RUNS_FIRST": features.step("INPUT") < positions.step("INPUT"),
            "RUN": variant.features,
            "WIDTH": width,
        }
        items = ceil_div(op.input[1], variant.features) * positions.size // width
        return Dispatch([one_item_each(self.name, items, device)], constants)
