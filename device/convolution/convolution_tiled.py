"""Convolution as an implicit matrix product: rows are output positions, columns are filters."""

from ...reference.convolution import Convolution
from ...reference.tensor import DATA_TYPES
from ..gemm.contraction import Contraction, GemmKernel, bias_pitches
from ..gemm.local_tiles import LocalTiles
from ..gemm.register_tiles import RegisterTiles
from ..indexing import Axis, Placement, Walk
from ..support import Feature, Key
from .geometry import windows


class _ImplicitGemm(GemmKernel[Convolution]):
    op = Convolution
    key = Key(dtypes=DATA_TYPES, features=Feature.ANY_CONVOLUTION)

    def contraction(self, op: Convolution) -> Contraction:
        source, weights = (Placement.of(op.input_tensors[name]) for name in ("input", "weights"))
        output, bias = Placement.of(op.output_tensors["output"]), bias_pitches(op)
        window = windows(op)
        bounds = {
            axis.upper(): (-along.lower, source.extents[axis])
            for axis, along in window.items()
            if along.lower > 0 or along.reach(output.extents[axis]) > source.extents[axis]
        }

        def reading(axis: str, step: int) -> dict[str, int]:
            coordinate = {axis.upper(): step} if axis.upper() in bounds else {}
            return {"SOURCE": step * source.pitches[axis], **coordinate}

        def position(axis: str) -> Axis:
            writing = {"OUTPUT": output.pitches[axis], "BIAS": bias[axis]}
            stride = window[axis].stride if axis in window else 1
            return Axis(output.extents[axis], reading(axis, stride) | writing)

        def term(axis: str) -> Axis:
            dilation = window[axis].dilation if axis in window else 1
            weighting = {"WEIGHTS": weights.pitches[axis]}
            return Axis(weights.extents[axis], reading(axis, dilation) | weighting)

        filters = op.filters // op.parts
        per_filter = {
            "WEIGHTS": weights.pitches["b"],
            "OUTPUT": output.pitches["f"],
            "BIAS": bias["f"],
            "FEATURE": 1,
        }
        per_group = {target: pitch * filters for target, pitch in per_filter.items()}
        cropped = sum(along.lower * source.pitches[axis] for axis, along in window.items())
        return Contraction(
            groups=Walk([Axis(op.parts, per_group | reading("f", weights.extents["f"]))]),
            rows=Walk(map(position, source.in_memory_order("bzyx"))),
            columns=Walk([Axis(filters, per_filter)]),
            # Features run fastest, so that the edges are checked once for each tap.
            depth=Walk(map(term, "fxyz")),
            source="input",
            source_origin=source.offset - cropped,
            output_origin=output.offset,
            bounds=bounds,
        )


class ConvolutionLocalTiles(_ImplicitGemm, LocalTiles[Convolution]):
    name = "convolution_local_tiles"


class ConvolutionRegisterTiles(_ImplicitGemm, RegisterTiles[Convolution]):
    name = "convolution_register_tiles"
