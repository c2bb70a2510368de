"""Zero points that are subtracted as the operands are loaded; see centring.h."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeGuard

from ....reference.op import Op
from ....reference.ops.shared.quantised_product import QuantisedProduct
from ....reference.tensors.dtypes import DType
from ...capabilities import Capabilities
from ...kernel import Constants, Dispatch, Kernel, OpT
from ...key import Feature, Key

_HEADER = Path(__file__).with_suffix(".h")


def is_affine(op: Op) -> TypeGuard[QuantisedProduct]:
    return isinstance(op, QuantisedProduct) and op.affine


def with_affine(key: Key) -> Key:
    """The key, claiming all that `affine=yes` brings."""
    given = [key.features] if isinstance(key.features, Feature) else key.features
    features: list[Feature | str] = [*given, "affine", "weights_zero", "unsigned_weights"]
    features += [Feature.INTEGER_BIAS, Feature.QUANTISATION, Feature.CALIBRATION]
    outputs = key.dtypes if key.out_dtypes is None else key.out_dtypes
    return replace(key, features=features, out_dtypes=(*outputs, DType.I32))


def affine_examples(case: str, *, exact: str = "bias=none") -> dict[str, tuple[int, ...]]:
    """Boundaries: that case in each scheme. `exact` has the keys that its i32 output needs."""
    schemes = (
        "dtype=u8:weights_zero=channel:quant=channel:calibration=yes",
        f"dtype=i8:weights_dtype=u8:weights_zero=tensor:out_dtype=i32:{exact}",
    )
    return {f"{case}:affine=yes:{scheme}": () for scheme in schemes}


def output_constants(op: QuantisedProduct) -> Constants:
    """For affine_output.h."""
    return {"EXACT_OUTPUT": "", "DTYPE_OF_output": "carried"} if op.out_dtype is DType.I32 else {}


class Centring(Kernel[OpT]):
    """For a kernel that reads its operands with LOAD, and finishes its sums with layer_output.

    Its source, and so its plans for other cases, stay as they are.
    """

    # The channels in one load of the weights.
    channel_width = "1"
    # Whether it tells layer_output the channel. If not, `channel` must hold there too.
    gives_channel = True

    @abstractmethod
    def channel(self, op: OpT) -> str:
        """OpenCL C for the output's channel, at the place where the weights are loaded."""

    def dispatches(self, op: OpT, device: Capabilities) -> Iterator[tuple[str, Dispatch]]:
        channel = self.channel(op)
        for name, dispatch in super().dispatches(op, device):
            yield name, self._centred(op, dispatch, channel) if is_affine(op) else dispatch

    def _centred(self, op: QuantisedProduct, dispatch: Dispatch, channel: str) -> Dispatch:
        constants = {
            **dispatch.constants,
            **output_constants(op),
            "DTYPE_OF_input": "centred_input",
            "FINISHED_CHANNEL(given)": "(given)" if self.gives_channel else channel,
        }
        if op.weights_zero != "none":
            constants[f"DTYPE_OF_{op.factor}"] = "centred_weights"
            constants |= {"CHANNEL": channel, "CHANNEL_WIDTH": self.channel_width}
        return replace(dispatch, constants=constants, headers=(*dispatch.headers, _HEADER))
