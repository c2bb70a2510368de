"""What convolution and fully connected share: weights, bias and 8-bit factors."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from ...data.patterns import Pattern
from ...errors import InputError
from ...keys import Flag, Layout, Type, Word, key
from ...op import require_layout
from ...tensors.dtypes import DATA_TYPES, DType
from ...tensors.layouts import ALL_WEIGHTS_LAYOUTS, WEIGHTS_LAYOUTS
from ...tensors.tensor import Shape, Tensor
from .dot_product import DotProduct
from .dot_product_data import dot_product_patterns

WEIGHTS_LAYOUT = Layout(*ALL_WEIGHTS_LAYOUTS, default=lambda op: WEIGHTS_LAYOUTS[len(op.input)][0])


def require_weights_layout(layout: str, shape: Shape) -> None:
    require_layout("weights_layout", layout, WEIGHTS_LAYOUTS[len(shape)], shape)


@dataclass(frozen=True, kw_only=True)
class WeightedLayer(DotProduct):
    dtypes: ClassVar[tuple[DType, ...]] = DATA_TYPES

    bias: str = key(Word("feature", "none", "output"))
    weights_layout: str = key(WEIGHTS_LAYOUT)
    quant: str = key(Word("none", "tensor", "channel"))
    calibration: bool = key(Flag())
    bias_dtype: DType = key(Type(DType.F32, DType.I32))

    @property
    @abstractmethod
    def weights_shape(self) -> Shape: ...

    def required_features(self) -> Iterator[str]:
        yield from super().required_features()
        yield "no_bias" if self.bias == "none" else f"bias_per_{self.bias}"
        if self.bias_dtype is DType.I32:
            yield "integer_bias"
        if self.quant != "none":
            yield "quantisation"
        if self.calibration:
            yield "calibration"

    def validate(self) -> None:
        super().validate()
        require_weights_layout(self.weights_layout, self.weights_shape)
        integer_bias = self.bias_dtype is DType.I32
        if self.dtype.is_float and (self.quant != "none" or self.calibration or integer_bias):
            raise InputError(
                "quant, calibration and bias_dtype are for 8-bit inputs; use dtype=i8 or dtype=u8"
            )
        if self.calibration and self.quant == "none":
            raise InputError("calibration=yes needs factors; add quant=tensor or quant=channel")
        if integer_bias and self.bias == "none":
            raise InputError("bias_dtype=i32 needs a bias; use bias=feature or bias=output")

    @property
    def input_tensors(self) -> dict[str, Tensor]:
        floats = self.dtype.is_float
        weights = Tensor(
            self.weights_shape, self.dtype if floats else DType.I8, self.weights_layout
        )
        tensors = super().input_tensors | {"weights": weights}
        features = self.weights_shape[0]
        bias_dtype = self.dtype if floats else self.bias_dtype
        if self.bias == "feature":
            tensors["bias"] = Tensor((features,), bias_dtype)
        elif self.bias == "output":
            tensors["bias"] = Tensor(self.output_shape, bias_dtype, self.out_layout)
        if self.quant != "none":
            lengths = {
                "weights_scale": features if self.quant == "channel" else 1,
                "input_scale": 1,
                "output_scale": features if self.calibration else 1,
            }
            tensors |= {name: Tensor((length,), DType.F32) for name, length in lengths.items()}
        return tensors

    def patterns(self) -> list[Pattern]:
        return dot_product_patterns(self)
