"""A permute is a reorder whose output has the input's axes under other names."""

from ....reference.ops.permute import Permute
from ....reference.tensors.dtypes import DATA_TYPES, DType
from ...codegen.strides import Strides
from ...kernel import Kernel
from ...key import Feature, Key
from ..activation.activation_vectors import VectorKernel
from ..reorder.reorder_tiled import SIDE, TransposeKernel


class Renaming(Kernel[Permute]):
    op = Permute

    def output_strides(self, op: Permute) -> Strides:
        output = op.tensors["output"]
        return Strides.of(output).renamed(output.axes, op.order)


class PermuteVectors(Renaming, VectorKernel[Permute]):
    name = "permute_vectors"
    key = Key(dtypes=DATA_TYPES, features=Feature.ANY_TENSOR | Feature.ACTIVATION)
    boundaries = {
        "input=3x5x{}:order=fbx": (16, 128),
        "input=2x5x3x16:order=byfx": (),
        "input=2x3x4x2x8:order=bzfyx": (),
        "input=2x16x3x5:order=bfxy": (),
        "input=16x3x2x5:order=bxfy": (),
        "input=16x4:order=bf": (),
    }


class PermuteTiled(Renaming, TransposeKernel[Permute]):
    name = "permute_tiled"
    # Its tile holds floats, and those hold every value of these types.
    key = Key(dtypes=(*DATA_TYPES, DType.I16, DType.BOOL), features=Feature.ANY_TENSOR)
    boundaries = {
        "input=2x{0}x{0}:order=bxf": (SIDE,),
        "input=70x72:order=fb": (),
        "input=2x32x6x16:order=byxf,xyfb": (),
        "input=2x3x4x8x12:order=bxfzy": (),
    }
