"""A layer whose input, weights and output are images, with the launches that pack and unpack."""

from abc import abstractmethod
from dataclasses import replace
from math import prod
from typing import TypeVar

from ....reference.bounds.arithmetic import Arithmetic
from ....reference.ops.shared.weighted_layer import WeightedLayer
from ....reference.tensors.dtypes import DType
from ....reference.tensors.layouts import ALIASES
from ....reference.tensors.tensor import Tensor
from ...arguments import Image
from ...capabilities import Capabilities
from ...codegen.sizes import ceil_div, one_item_each
from ...kernel import Constants, Dispatch, Kernel, Step
from ...key import Feature

LayerT = TypeVar("LayerT", bound=WeightedLayer)

NC4HW4 = ALIASES["nc4hw4"]
FEATURES = Feature.SAME_TYPES | Feature.ACTIVATION | Feature.NO_BIAS | Feature.BIAS_PER_FEATURE
# The output pixels that a work item keeps in registers.
BLOCK = 4


def slices(features: int) -> int:
    return ceil_div(features, 4)


class ImageLayer(Kernel[LayerT]):
    """It stays at the last priority: it is here to test a driver's images, and is not tuned."""

    @abstractmethod
    def width(self, tensor: Tensor) -> int:
        """Of the image that holds the input or the output."""

    @abstractmethod
    def weights_extents(self, op: LayerT) -> tuple[int, ...]: ...

    def constants(self, op: LayerT) -> Constants:
        return {}

    def declared(self, op: LayerT, device: Capabilities) -> Arithmetic:
        # write_imagef may flush a half's denormals.
        return Arithmetic.FLUSH_TO_ZERO if op.dtype is DType.F16 else Arithmetic.STANDARD

    def dispatch(self, op: LayerT, device: Capabilities) -> Dispatch:
        def step(function: str, items: int, *arguments: object, setup: bool = False) -> Step:
            return replace(one_item_each(function, items, device, setup=setup), arguments=arguments)

        source, target = self._image(op, "input"), self._image(op, "output")
        weights = Image("weights_pixels", *self.weights_extents(op))
        steps = [step("pack_weights", prod(weights.extents), "weights", weights, setup=True)]
        if source.tensor != "input":
            steps.append(step("pack_input", prod(source.extents), "input", source))
        items = ceil_div(target.width, BLOCK) * prod(target.extents[1:])
        bias = "bias" if "bias" in op.tensors else None
        steps.append(step(self.name, items, _read(source), _read(weights), bias, target))
        if target.tensor != "output":
            steps.append(step("unpack_output", prod(target.extents), _read(target), "output"))
        scratch = {
            str(image.tensor): Tensor((4 * prod(image.extents),), op.dtype)
            for image in (source, weights, target)
            if image.tensor not in op.tensors
        }
        constants: Constants = {
            "STORED": op.dtype.c_type,
            "HALF_PIXELS": op.dtype is DType.F16,
            "BLOCK": BLOCK,
            "ITEMS": items,
            **self.constants(op),
        }
        return Dispatch(steps, constants, scratch)

    def _image(self, op: LayerT, name: str) -> Image:
        """A tensor in nc4hw4 is an image as it lies."""
        tensor = op.tensors[name]
        batch, features, *plane = tensor.shape
        width = self.width(tensor)
        memory = name if tensor.layout == NC4HW4 and not tensor.padding else f"{name}_pixels"
        return Image(memory, width, slices(features) * batch * prod(plane) // width)


def _read(image: Image) -> Image:
    return replace(image, is_read_only=True)
