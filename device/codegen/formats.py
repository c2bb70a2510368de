"""Gives a kernel `load_weights`, which decodes the case's weights whatever their format."""

from dataclasses import replace
from inspect import getfile
from pathlib import Path

from ...reference.ops.shared.formatted_weights import FormattedWeights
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
    """
    if reason := missing_decoder(op):
        raise ValueError(reason)
    files, own = _decoding(op, op.weight_format)
    constants: Constants = {
        "WEIGHT_BUFFER": op.formatted,
        "WEIGHT_TERMS": op.weights_shape[-1],
        "WEIGHT_BLOCK": op.weight_format.block,
        "DECODES_ON_CPU": device.is_cpu,
    }
    headers = (*dispatch.headers, *filter(None, files))
    return replace(dispatch, headers=headers, constants={**constants, **own, **dispatch.constants})
