from dataclasses import replace

from ....reference.ops.concatenation import Concatenation
from ....reference.tensors.dtypes import DATA_TYPES
from ...capabilities import Capabilities
from ...codegen.input_list import for_each_input
from ...codegen.sizes import one_item_each
from ...codegen.strides import Strides
from ...codegen.vectors import Vectors
from ...kernel import Constants, Dispatch, Kernel, Priority
from ...key import Feature, Key


def input_vectors(op: Concatenation, device: Capabilities) -> tuple[dict[str, int], Constants]:
    """How many vectors each input has, and the constants that say where they lie and go."""
    output, counts = Strides.of(op.tensors["output"]), {}
    constants: dict[str, int | str] = {}
    for (name, tensor), start in zip(op.input_tensors.items(), op.starts, strict=False):
        part = replace(output, offset=output.offset + start * output.pitches[op.axis])
        vectors = Vectors.over(op, device, INPUT=Strides.of(tensor), OUTPUT=part)
        counts[name] = vectors.count
        offset_in, prefix = vectors.elements.expression, name.upper()
        constants[f"{prefix}_WIDTH"] = vectors.width
        constants[f"{prefix}_ELEMENT(i)"] = offset_in("INPUT")
        constants[f"{prefix}_TARGET(i)"] = f"({part.offset} + {offset_in('OUTPUT')})"
    return counts, constants


class ConcatenationVectors(Kernel[Concatenation]):
    """One work item for each vector of neighbours in an input."""

    name = "concatenation_vectors"
    op = Concatenation
    key = Key(dtypes=DATA_TYPES, features=Feature.ANY_TENSOR | Feature.ACTIVATION)
    boundaries = {
        "input=16x{}+16x32": (16, 128),
        "input=2x16x4x4+2x3x4x4+2x16x4x4": (),
        "input=2x4x3x8+2x4x3x6:axis=x": (),
        "input=2x3x2x2x4+1x3x2x2x4:axis=b": (),
    }

    def priority(self, op: Concatenation, device: Capabilities) -> Priority:
        return Priority.P6

    def dispatch(self, op: Concatenation, device: Capabilities) -> Dispatch:
        counts, placing = input_vectors(op, device)
        step = one_item_each(self.name, sum(counts.values()), device)
        return Dispatch([step], {**for_each_input(op.input_tensors), **placing})
