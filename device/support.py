"""The supported key: what a kernel claims, checked against what a case needs."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Flag, auto

from ..reference.batch_norm import BatchNorm
from ..reference.convolution import Convolution
from ..reference.op import Op
from ..reference.tensor import PLAIN_LAYOUTS, PLAIN_WEIGHTS_LAYOUTS, DType
from ..reference.weighted_layer import WeightedLayer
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
    QUANTISATION = auto()
    CALIBRATION = auto()
    DILATION = auto()
    GROUPS = auto()
    SPLIT = auto()
    GIVEN_STATISTICS = auto()
    COMPUTED_STATISTICS = auto()

    ANY_TENSOR = BATCHING | OFFSET | PITCHES | DIFFERENT_TYPES
    ANY_BIAS = NO_BIAS | BIAS_PER_FEATURE | BIAS_PER_OUTPUT
    ANY_LAYER = ANY_TENSOR | ACTIVATION | ANY_BIAS | QUANTISATION | CALIBRATION
    ANY_CONVOLUTION = ANY_LAYER | DILATION | GROUPS | SPLIT
    ANY_BATCH_NORM = ANY_TENSOR | ACTIVATION | GIVEN_STATISTICS | COMPUTED_STATISTICS


def required_features(op: Op) -> Feature:
    tensors = (op.input_tensors | op.output_tensors).values()
    needs = {
        Feature.BATCHING: op.input[0] > 1,
        Feature.OFFSET: any(any(tensor.padding.lower) for tensor in tensors),
        Feature.PITCHES: any(tensor.padding for tensor in tensors),
        Feature.DIFFERENT_TYPES: op.dtype is not op.out_dtype,
        Feature.ACTIVATION: bool(op.activation),
    }
    if isinstance(op, WeightedLayer):
        needs[Feature.NO_BIAS] = op.bias == "none"
        needs[Feature.BIAS_PER_FEATURE] = op.bias == "feature"
        needs[Feature.BIAS_PER_OUTPUT] = op.bias == "output"
        needs[Feature.QUANTISATION] = op.quant != "none"
        needs[Feature.CALIBRATION] = op.calibration
    if isinstance(op, Convolution):
        needs[Feature.DILATION] = max(op.dilation) > 1
        needs[Feature.GROUPS] = op.groups > 1
        needs[Feature.SPLIT] = op.split > 1
    if isinstance(op, BatchNorm):
        needs[Feature.GIVEN_STATISTICS] = op.stats == "given"
        needs[Feature.COMPUTED_STATISTICS] = op.stats == "computed"
    return Feature(sum(feature.value for feature, needed in needs.items() if needed))


@dataclass(frozen=True, kw_only=True)
class Key:
    dtypes: Collection[DType]
    features: Feature
    layouts: Collection[str] = PLAIN_LAYOUTS
    weights_layouts: Collection[str] = PLAIN_WEIGHTS_LAYOUTS
    # The outputs' are the inputs' unless given.
    out_dtypes: Collection[DType] = ()
    out_layouts: Collection[str] = ()
    extensions: Collection[str] = ()

    def refusal(self, op: Op, device: Capabilities) -> str | None:
        """Why this key does not cover the case, or None if it does."""
        claims: list[tuple[str, str, Collection[str]]] = [
            ("dtype", op.dtype, self.dtypes),
            ("out_dtype", op.out_dtype, self.out_dtypes or self.dtypes),
            ("layout", op.layout, self.layouts),
            ("out_layout", op.out_layout, self.out_layouts or self.layouts),
        ]
        if weights := op.input_tensors.get("weights"):
            claims.append(("weights_layout", weights.layout, self.weights_layouts))
        for name, value, supported in claims:
            if value not in supported:
                return f"{name} {value} is not supported (it takes {', '.join(supported)})"
        if missing := required_features(op) & ~self.features:
            names = (str(feature.name).lower().replace("_", " ") for feature in missing)
            return f"does not support {', '.join(names)}"
        if absent := [name for name in self.extensions if name not in device.extensions]:
            return f"the device lacks {', '.join(absent)}"
        return None
