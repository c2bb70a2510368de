from math import prod

from ....reference.ops.gather import Gather
from ....reference.tensors.dtypes import ALL_TYPES
from ...capabilities import Capabilities
from ...codegen.placement import element_at
from ...codegen.sizes import one_item_each
from ...kernel import Dispatch, Kernel
from ...key import Feature, Key
from ..copying.bits import bits_of

ANY_INDICES = ("i64_indices", "negative_indices", "stray_indices")
ANY_GATHER = (Feature.SAME_TYPES | Feature.ONE_AXIS, "axis_b", "elements", *ANY_INDICES)


def index_constants(op: Gather) -> dict[str, int | str]:
    return {
        "EXTENT": op.input[op.place],
        "NEGATIVE_INDICES": op.index_range != "inside",
        "STRAY_INDICES": op.index_range == "any",
    }


def axes_of(op: Gather) -> tuple[list[str], str]:
    """The output's axes that the input has, with "place" for its own; and those of the indices."""
    axes = op.tensors["output"].axes
    before, rest = axes[: op.place], axes[op.place :]
    count = 1 if op.elements else len(op.indices)
    return [*before, "place", *rest[count:]], axes if op.elements else rest[:count]


class GatherRef(Kernel[Gather]):
    """One work item for each output."""

    name = "gather_ref"
    op = Gather
    key = Key(dtypes=ALL_TYPES, features=ANY_GATHER)
    boundaries = {
        "input=9x5:indices=26": (),
        "input=2x3x4x3x5:axis=z:indices=7": (),
        "input=2x3x4x5:axis=y:indices=7": (),
    }

    def dispatch(self, op: Gather, device: Capabilities) -> Dispatch:
        of_input, of_indices = axes_of(op)
        index = element_at("INDICES", op.tensors["indices"], of_indices)
        constants = {
            **index_constants(op),
            "BITS": bits_of(op.dtype),
            "INDEX_AT(b, f, z, y, x)": index if len(op.indices) > 1 else f"({of_indices})",
            "SOURCE_AT(place, b, f, z, y, x)": element_at("INPUT", op.tensors["input"], of_input),
        }
        return Dispatch([one_item_each(self.name, prod(op.output_shape), device)], constants)
