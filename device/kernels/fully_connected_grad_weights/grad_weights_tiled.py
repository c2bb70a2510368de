"""The weights' gradient as a matrix product: rows are outputs, columns an item's elements."""

from dataclasses import replace
from pathlib import Path

from ....reference.ops.fully_connected_grad_weights import FullyConnectedGradWeights
from ....reference.tensors.dtypes import FLOATS
from ....reference.tensors.layouts import PLAIN_WEIGHTS_LAYOUTS
from ...capabilities import Capabilities
from ...codegen.loop_nest import Axis, LoopNest
from ...codegen.placement import Placement
from ...kernel import Dispatch
from ...key import Feature, Key
from ..tiles.contraction import Contraction, GemmKernel
from ..tiles.local_tiles import LocalTiles
from ..tiles.register_tiles import ItemTile, RegisterTiles
from ..tiles.tiling import Tiling
from .grad_weights_ref import BIAS_SOURCE, bias_steps

_CASE = "input={depth}x{columns}:outputs={rows}"
_EXAMPLES: dict[str, tuple[int, ...]] = {"input=4x3x2x4,3x2x2x2x3:outputs=8": ()}


class _Tiled(GemmKernel[FullyConnectedGradWeights]):
    op = FullyConnectedGradWeights
    key = Key(
        dtypes=FLOATS,
        out_layouts=(),
        weights_layouts=PLAIN_WEIGHTS_LAYOUTS,
        features=Feature.ANY_TENSOR,
    )

    @property
    def source_files(self) -> tuple[Path, ...]:
        return (*super().source_files, BIAS_SOURCE)

    def contraction(self, op: FullyConnectedGradWeights) -> Contraction:
        source, data, output = (
            Placement(op.tensors[n]) for n in ("output_grad", "input", "output")
        )
        row = {"SOURCE": source.pitches["f"], "OUTPUT": output.pitches["b"]}
        return Contraction(
            groups=LoopNest([]),
            rows=LoopNest([Axis(op.outputs, row)]),
            columns=LoopNest.over("fzyx", OUTPUT=output, WEIGHTS=data),
            depth=LoopNest.over("b", SOURCE=source, WEIGHTS=data),
            source="output_grad",
            source_origin=source.offset,
            output_origin=output.offset,
            factor="input",
            factor_origin=data.offset,
        )


def _with_bias(product: Dispatch, op: FullyConnectedGradWeights, device: Capabilities) -> Dispatch:
    return replace(product, steps=[*product.steps, *bias_steps(op, device)])


class GradWeightsLocalTiles(_Tiled, LocalTiles[FullyConnectedGradWeights]):
    name = "fully_connected_grad_weights_local_tiles"
    boundaries = _EXAMPLES | LocalTiles.boundaries_of(_CASE)

    def dispatch_variant(
        self, op: FullyConnectedGradWeights, device: Capabilities, variant: Tiling
    ) -> Dispatch:
        return _with_bias(super().dispatch_variant(op, device, variant), op, device)


class GradWeightsRegisterTiles(_Tiled, RegisterTiles[FullyConnectedGradWeights]):
    name = "fully_connected_grad_weights_register_tiles"
    boundaries = _EXAMPLES | RegisterTiles.boundaries_of(_CASE)

    def dispatch_variant(
        self, op: FullyConnectedGradWeights, device: Capabilities, variant: ItemTile
    ) -> Dispatch:
        return _with_bias(super().dispatch_variant(op, device, variant), op, device)
