"""The scratch and the set-up launch of packed_codes.h."""

from dataclasses import replace
from typing import cast

from ....reference.bounds.arithmetic import Arithmetic
from ....reference.ops.fully_connected import FullyConnected
from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.formats import Coding, coding_of, with_decoder
from ...codegen.intrinsics import WARP
from ...codegen.sizes import ceil_div, one_item_each
from ...kernel import Dispatch
from ..tiles.contraction import of_tensor_cores
from .fragments import BLOCK_COLUMNS, STEP


def of_decoding(op: FullyConnected, device: Capabilities) -> Arithmetic:
    """Weights are multiplied out in the input's type."""
    steps = Arithmetic.BF16_STEPS if op.dtype is DType.BF16 else Arithmetic.F16_STEPS
    return steps | of_tensor_cores(device)


def block_bytes(op: FullyConnected) -> int:
    coding = cast(Coding, coding_of(op))
    scales = max(1, STEP // coding.group) * (2 if coding.has_shifts else 1)
    return BLOCK_COLUMNS * (STEP // (1 if coding.bits > 4 else 2) + 2 * scales)


def with_packed_codes(
    op: FullyConnected, panel: int, panels: int, device: Capabilities, dispatch: Dispatch
) -> Dispatch:
    """For that many panels of that many columns."""
    blocks = panels * panel // BLOCK_COLUMNS * ceil_div(op.terms, STEP)
    packed = replace(
        dispatch,
        steps=[one_item_each("pack_codes", blocks * WARP, device, setup=True), *dispatch.steps],
        constants={**dispatch.constants, "PANEL_BLOCKS": panel // BLOCK_COLUMNS},
        scratch={**dispatch.scratch, "packed": Tensor((blocks * block_bytes(op) // 4,), DType.I32)},
    )
    return with_decoder(op, device, packed)
