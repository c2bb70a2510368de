"""The supported key: what a kernel claims, checked against what a case needs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Flag, auto

from ..reference.op import Op
from ..reference.ops.batch_norm import BatchNorm
from ..reference.ops.convolution import Convolution
from ..reference.ops.shared.weighted_layer import WeightedLayer
from ..reference.ops.softmax import Softmax
from ..reference.tensors.layouts import PLAIN_LAYOUTS
from ..reference.tensors.tensor import DType
from .capabilities import Capabilities


class Feature(Flag):
    NONE = 0
    BATCHING = auto()
    OFFSET = auto()
    PITCHES = auto()
    DIFFERENT_TYPES = auto()
    ACTIVATION = auto()
    NO_BIAS = auto()
    BIAS_PER_FEATURE = auto()
    BIAS_PER_OUTPUT = auto()
    INTEGER_BIAS = auto()
    QUANTISATION = auto()
    CALIBRATION = auto()
    DILATION = auto()
    GROUPS = auto()
    SPLIT = auto()
    DEPTHWISE = auto()
    GIVEN_STATISTICS = auto()
    COMPUTED_STATISTICS = auto()
    AXIS_F = auto()
    AXIS_Z = auto()
    AXIS_Y = auto()
    AXIS_X = auto()
    AXIS_FYX = auto()
    AXIS_ALL = auto()

    SAME_TYPES = BATCHING | OFFSET | PITCHES
    ANY_TENSOR = SAME_TYPES | DIFFERENT_TYPES
    ANY_BIAS = NO_BIAS | BIAS_PER_FEATURE | BIAS_PER_OUTPUT
    FLOAT_LAYER = ANY_TENSOR | ACTIVATION | ANY_BIAS
    ANY_LAYER = FLOAT_LAYER | INTEGER_BIAS | QUANTISATION | CALIBRATION
    ANY_CONVOLUTION = ANY_LAYER | DILATION | GROUPS | SPLIT | DEPTHWISE
    ANY_BATCH_NORM = ANY_TENSOR | ACTIVATION | GIVEN_STATISTICS | COMPUTED_STATISTICS
    ONE_AXIS = AXIS_F | AXIS_Z | AXIS_Y | AXIS_X
    ANY_SOFTMAX = ANY_TENSOR | ACTIVATION | ONE_AXIS | AXIS_FYX | AXIS_ALL


class Machine(Flag):
    """What a kernel may need of a machine. Each has a portable form, so none rules a device out."""

    NONE = 0
    SUB_GROUPS = auto()
    INTEGER_DOT = auto()
    MATRIX_UNIT = auto()


def flag_names(flags: Feature | Machine) -> list[str]:
    return [str(flag.name).lower().replace("_", " ") for flag in flags]


def is_depthwise(op: Convolution) -> bool:
    """clDNN's depthwise separable option: many parts, each with few features."""
    return op.parts >= 16 and op.input[1] // op.parts <= 8


def required_features(op: Op) -> Feature:
    tensors = op.tensors.values()
    needs = {
        Feature.BATCHING: any(shape[0] > 1 for shape in op.input_shapes),
        Feature.OFFSET: any(any(tensor.padding.lower) for tensor in tensors),
        Feature.PITCHES: any(tensor.padding for tensor in tensors),
        Feature.DIFFERENT_TYPES: op.dtype is not op.out_dtype,
        Feature.ACTIVATION: bool(op.activation),
    }
    if isinstance(op, WeightedLayer):
        needs[Feature.NO_BIAS] = op.bias == "none"
        needs[Feature.BIAS_PER_FEATURE] = op.bias == "feature"
        needs[Feature.BIAS_PER_OUTPUT] = op.bias == "output"
        needs[Feature.INTEGER_BIAS] = op.bias_dtype is DType.I32
        needs[Feature.QUANTISATION] = op.quant != "none"
        needs[Feature.CALIBRATION] = op.calibration
    if isinstance(op, Convolution):
        needs[Feature.DILATION] = max(op.dilation) > 1
        needs[Feature.GROUPS] = op.groups > 1 and not is_depthwise(op)
        needs[Feature.SPLIT] = op.split > 1
        needs[Feature.DEPTHWISE] = is_depthwise(op)
    if isinstance(op, BatchNorm):
        needs[Feature[f"{op.stats.upper()}_STATISTICS"]] = True
    if isinstance(op, Softmax):
        needs[Feature[f"AXIS_{op.axis.upper()}"]] = True
    return Feature(sum(feature.value for feature, needed in needs.items() if needed))


def required_values(op: Op) -> Iterator[tuple[str, str]]:
    """The types and layouts that a key must list, each with the case's key that names it."""
    yield "dtype", op.dtype
    yield "out_dtype", op.out_dtype
    if all(tensor.layout != op.layout for tensor in op.tensors.values()):
        yield "layout", op.layout  # that of a gradient's forward input, which is not read
    for name, tensor in op.tensors.items():
        if tensor.is_weights:
            yield "weights_layout", tensor.layout
        elif len(tensor.shape) > 1:
            # A bias with a value for each output is laid out as the output is.
            yield "out_layout" if name in ("output", "bias") else "layout", tensor.layout


@dataclass(frozen=True, kw_only=True)
class Key:
    dtypes: Collection[DType]
    features: Feature
    # Where a reorder is needed, it goes to the first of these that fits.
    layouts: Collection[str] = PLAIN_LAYOUTS
    weights_layouts: Collection[str] = ()
    # The outputs' are the inputs' unless given.
    out_dtypes: Collection[DType] | None = None
    out_layouts: Collection[str] | None = None
    machine: Machine = Machine.NONE
    extensions: Collection[str] = ()

    @property
    def values(self) -> dict[str, Collection[str]]:
        """What it lists, by the case's key."""
        return {
            "dtype": self.dtypes,
            "out_dtype": self.dtypes if self.out_dtypes is None else self.out_dtypes,
            "layout": self.layouts,
            "out_layout": self.layouts if self.out_layouts is None else self.out_layouts,
            "weights_layout": self.weights_layouts,
        }

    def refusal(self, op: Op, device: Capabilities) -> str | None:
        """Why this key does not cover the case, or None if it does."""
        listed = self.values
        for name, value in required_values(op):
            if value not in listed[name]:
                return f"{name} {value} is not supported (it takes {', '.join(listed[name])})"
        if missing := required_features(op) & ~self.features:
            return f"does not support {', '.join(flag_names(missing))}"
        if absent := [name for name in self.extensions if name not in device.extensions]:
            return f"the device lacks {', '.join(absent)}"
        return None
