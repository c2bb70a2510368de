"""Gives a kernel `load_weights`, which decodes the case's weights whatever their format."""

from dataclasses import replace
from inspect import getfile
from pathlib import Path
from typing import NamedTuple

from ...reference.ops.shared.formatted_weights import FormattedWeights
from ...reference.tensors.dtypes import FLOATS, DType
from ...reference.tensors.formats.catalogue import BUILT_IN_FORMATS
from ...reference.tensors.formats.format import BlockFormat, WeightFormat
from ...reference.tensors.formats.grouped import GroupedFormat
from ..capabilities import Capabilities
from ..kernel import Constants, Dispatch
from .includes import HEADERS
from .sizes import ceil_div

_FOLDER = HEADERS / "formats"
# The weights that one call decodes.
PIECE = 16


class Coding(NamedTuple):
    """What `load_codes` gives for a built-in format; see coded.h."""

    # Every code is below 2 to this power. Those of a table are its levels.
    bits: int
    # The weights that share a scale.
    group: int
    zero: int = 0
    has_offsets: bool = False
    has_zero_points: bool = False
    # A type that holds every scale and shift.
    scale_dtype: DType = DType.F16

    @property
    def has_shifts(self) -> bool:
        return self.has_offsets or self.has_zero_points

    def constants(self) -> Constants:
        return {
            "CODE_BITS": self.bits,
            "CODE_GROUP": self.group,
            "CODE_ZERO": self.zero,
            "HAS_OFFSETS": self.has_offsets,
            "HAS_ZERO_POINTS": self.has_zero_points,
        }


_CODINGS = {
    "q4_0": Coding(4, 32, 8),
    "q4_1": Coding(4, 32, has_offsets=True),
    "q5_0": Coding(5, 32, 16),
    "q5_1": Coding(5, 32, has_offsets=True),
    "q8_0": Coding(8, 32, 128),
    "iq4_nl": Coding(8, 32, 128),
    "iq4_xs": Coding(8, 32, 128, scale_dtype=DType.F32),
    "mxfp4": Coding(5, 32, 12, scale_dtype=DType.F32),
    "q2_k": Coding(2, 16, has_offsets=True, scale_dtype=DType.F32),
    "q3_k": Coding(3, 16, 4, scale_dtype=DType.F32),
    "q4_k": Coding(4, 32, has_offsets=True, scale_dtype=DType.F32),
    "q5_k": Coding(5, 32, has_offsets=True, scale_dtype=DType.F32),
    "q6_k": Coding(6, 16, 32, scale_dtype=DType.F32),
}


CODED_FORMATS = tuple(name for name in BUILT_IN_FORMATS if name not in FLOATS)


def coding_of(op: FormattedWeights) -> Coding | None:
    """None for plain floats, and for a plugin's format."""
    form = op.weight_format
    if not isinstance(form, GroupedFormat):
        return None if getattr(form, "decoder", None) else _CODINGS.get(form.name)
    is_given = form.zero_points != "none"
    zero = 0 if is_given else 1 << form.bits - 1
    return Coding(form.bits, form.group, zero, has_zero_points=is_given, scale_dtype=form.dtype)


def decoder_file(form: BlockFormat) -> Path | None:
    if form.decoder:
        declaring = next(base for base in type(form).__mro__ if "decoder" in vars(base))
        return Path(getfile(declaring)).parent / form.decoder
    return _FOLDER / f"{form.name}.h" if form.name in BUILT_IN_FORMATS else None


def missing_decoder(op: FormattedWeights) -> str | None:
    """A reason for `validate`, where a plugin's format has no OpenCL."""
    if isinstance(op.weights, BlockFormat) and not decoder_file(op.weights):
        return f"the format {op.weights} has no decoder"
    return None


def _decoding(op: FormattedWeights, form: WeightFormat) -> tuple[list[Path | None], Constants]:
    if isinstance(form, BlockFormat):
        files = [decoder_file(form), _FOLDER / "blocks.h"]
        return files, {"WEIGHT_BLOCK_BYTES": form.structure.itemsize}
    if isinstance(form, GroupedFormat):
        groups = ceil_div(op.weights_shape[-1], form.group)
        packed = ceil_div(groups * form.bits, 8) if form.zero_points == "packed" else 0
        constants = {
            "WEIGHT_BITS": form.bits,
            "WEIGHT_GROUPS": groups,
            "PACKED_ZEROS_BYTES": packed,
        }
        return [_FOLDER / "grouped.h"], constants
    return [_FOLDER / "floats.h"], {"WEIGHT_DTYPE": form.name}


def with_decoder(op: FormattedWeights, device: Capabilities, dispatch: Dispatch) -> Dispatch:
    """With `float16 load_weights(row, k, PASS_BUFFERS)`, for a k in the row that 16 divides.

    Rows are counted through all axes but the last. Past a row's end lie zeros or a block's padding.
    A format that has a `Coding` also gets `load_codes`, with the same arguments.
    """
    if reason := missing_decoder(op):
        raise ValueError(reason)
    files, own = _decoding(op, op.weight_format)
    constants: Constants = {
        "WEIGHT_BUFFER": op.formatted,
        "WEIGHT_TERMS": op.weights_shape[-1],
        "WEIGHT_BLOCK": op.weight_format.block,
        "DECODES_ON_CPU": device.is_cpu,
        **(coding.constants() if (coding := coding_of(op)) else {}),
    }
    headers = (*dispatch.headers, *filter(None, files))
    return replace(dispatch, headers=headers, constants={**constants, **own, **dispatch.constants})
