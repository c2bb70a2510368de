"""Deconvolution as a matrix product: rows are input places, columns are each filter's taps.

No term is a zero between two inputs, and no read needs checking, whatever the geometry.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod
from pathlib import Path

from ....reference.ops.deconvolution import Deconvolution
from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.loop_nest import Axis, LoopNest
from ...codegen.placement import Placement
from ...codegen.sizes import one_item_each
from ...kernel import Constants, Dispatch
from ..tiles.contraction import Contraction, GemmKernel
from ..tiles.local_tiles import LocalTiles
from ..tiles.register_tiles import RegisterTiles
from ..tiles.tensor_tiles import TensorTiles
from .deconvolution_ref import DeconvolutionRef
from .phases import phase_constants

_TAPS = ("kx", "ky", "kz")
_EXAMPLES: dict[str, tuple[int, ...]] = {
    # Several tiles each way, the last of them partial.
    "input=2x35x9x8:filters=9:window=4:stride=2:padding=1": (),
    "input=2x4x3x4x5:filters=6:window=3x4x5:stride=2x3x4:dilation=1x2x3:padding=1x-1x3x0x1x1"
    ":output_padding=1x0x2:groups=2": (),
    # Windows that tile the output, which is then stored directly.
    "input=2x16x3x4:filters=32:window=2x4:stride=2x4:groups=2": (),
    # Slices of long sums.
    "input=1x2048x2x3:filters=6:window=3:stride=2:groups=2": (),
}


def _tiles_output(op: Deconvolution) -> bool:
    """Whether each output has just one tap of one input place."""
    is_plain = max(op.dilation) == 1 and not op.padding and not any(op.output_padding)
    return is_plain and op.window == op.stride


def _sum_pitches(op: Deconvolution) -> Mapping[str, int]:
    """Where the product's sums go: by the input's b, z, y and x, the filter f, and the taps."""
    source, weights, output = (Placement(op.tensors[n]) for n in ("input", "weights", "output"))
    if _tiles_output(op):
        strided = {axis: output.pitches[axis] * weights.extents[axis] for axis in "zyx"}
        return output.pitches | strided | {tap: output.pitches[tap[1]] for tap in _TAPS}
    # Neighbours in the output then add up neighbouring sums.
    places = source.in_memory_order("bzyx")
    order = ["f", *_TAPS, *places] if output.fastest_first[0] == "f" else [*places, *_TAPS, "f"]
    extents = source.extents | {"f": op.filters} | {tap: weights.extents[tap[1]] for tap in _TAPS}
    return {axis: prod(extents[each] for each in order[:n]) for n, axis in enumerate(order)}


class _ByTaps(GemmKernel[Deconvolution]):
    op = Deconvolution
    key = DeconvolutionRef.key
    boundaries = _EXAMPLES

    @property
    def source_files(self) -> tuple[Path, ...]:
        return (Path(__file__).with_name("add_taps.cl"), *super().source_files)

    def validate(self, op: Deconvolution, device: Capabilities) -> str | None:
        if op.groups == op.input[1] > 1:
            return "with one feature in each group, there are no features to sum over"
        return None

    def contraction(self, op: Deconvolution) -> Contraction:
        source, weights, output = (Placement(op.tensors[n]) for n in ("input", "weights", "output"))
        sums, is_final = _sum_pitches(op), _tiles_output(op)
        features, filters = op.input[1] // op.groups, op.filters // op.groups
        feature = {"SOURCE": source.pitches["f"], "WEIGHTS": weights.pitches["b"]}
        result = {"OUTPUT": sums["f"], "BIAS": is_final}
        group = {target: features * pitch for target, pitch in feature.items()}
        group |= {target: filters * pitch for target, pitch in result.items()}
        columns = [Axis(filters, result | {"WEIGHTS": weights.pitches["f"]})] + [
            Axis(weights.extents[tap[1]], {"OUTPUT": sums[tap], "WEIGHTS": weights.pitches[tap[1]]})
            for tap in _TAPS
        ]
        return Contraction(
            groups=LoopNest([Axis(op.groups, group)]),
            rows=LoopNest(
                Axis(source.extents[axis], {"SOURCE": source.pitches[axis], "OUTPUT": sums[axis]})
                for axis in source.in_memory_order("bzyx")
            ),
            columns=LoopNest(sorted(columns, key=lambda axis: axis.pitches["OUTPUT"])),
            depth=LoopNest([Axis(features, feature)]),
            source="input",
            source_origin=source.offset,
            output_origin=output.offset if is_final else 0,
        )

    def dispatches(self, op: Deconvolution, device: Capabilities) -> Iterator[tuple[str, Dispatch]]:
        if _tiles_output(op):
            yield from super().dispatches(op, device)
            return
        pitches, names = _sum_pitches(op), ("b", "f", "z", "y", "x", *_TAPS[::-1])
        offset = " + ".join(f"({name}) * {pitches[name]}" for name in names)
        constants: Constants = {
            **phase_constants(op),
            f"TAP_SUM_AT({', '.join(names)})": f"({offset})",
        }
        count = prod(op.input) // op.input[1] * op.filters * prod(op.window)
        adding = one_item_each("add_taps", prod(op.output_shape), device)
        plain_sums = replace(op, out_dtype=DType.F32, bias="none")
        for name, product in super().dispatches(plain_sums, device):
            scratch = {**product.scratch, "tap_sums": Tensor((count,), DType.F32)}
            steps, joined = [*product.steps, adding], {**product.constants, **constants}
            yield name, replace(product, steps=steps, constants=joined, scratch=scratch)


class DeconvolutionLocalTiles(_ByTaps, LocalTiles[Deconvolution]):
    name = "deconvolution_local_tiles"


class DeconvolutionRegisterTiles(_ByTaps, RegisterTiles[Deconvolution]):
    name = "deconvolution_register_tiles"


class DeconvolutionTensorTiles(_ByTaps, TensorTiles[Deconvolution]):
    name = "deconvolution_tensor_tiles"
    key = TensorTiles.narrowed(_ByTaps.key)
