"""Checks a plugin's weight format as it is loaded, so that a slip is told in one line."""

import numpy as np

from ...device.codegen.formats import PIECE, decoder_file
from ...reference.errors import InputError
from ...reference.tensors.formats.format import BlockFormat, Codes
from ...reference.tensors.tensor import shape_text

# A number of blocks that no axis of a block's own is likely to equal.
_TRIED_BLOCKS = 7


def checked_format(form: BlockFormat) -> BlockFormat:
    if not isinstance(form.block, int) or form.block < PIECE or form.block % PIECE:
        raise InputError(f"the block of {form} must be a multiple of {PIECE} weights")
    try:
        structure = form.structure
    except (TypeError, ValueError):
        structure = np.dtype([])
    if all(structure[name].base.kind in "iu" for name in structure.names or ()):
        example = '[("d", "<f2"), ("qs", "u1", 16)]'
        raise InputError(f"the fields of {form} must have a float, as a scale; write {example}")
    with np.errstate(all="ignore"):
        _require_codes(form, form.decode(np.zeros(_TRIED_BLOCKS, structure)))
    if (file := decoder_file(form)) and not file.is_file():
        raise InputError(f"{form} needs {file}, which does not exist")
    return form


def _require_codes(form: BlockFormat, decoded: object) -> None:
    if not isinstance(decoded, Codes):
        raise InputError(f"decode of {form} must return Codes(codes, scales, zeros, offsets)")
    codes, scales, zeros, offsets = (np.asarray(each).shape for each in decoded)
    groups = scales[1] if len(scales) == 2 and scales[1] and form.block % scales[1] == 0 else 1
    by_block = [(_TRIED_BLOCKS,), (_TRIED_BLOCKS, 1), (_TRIED_BLOCKS, groups)]
    fitting = {
        "codes": codes == (_TRIED_BLOCKS, form.block),
        "scales": scales in by_block,
        "zeros": zeros in [(), *by_block],
        "offsets": offsets in [(), *by_block],
    }
    for (name, fits), shape in zip(fitting.items(), (codes, scales, zeros, offsets), strict=True):
        if not fits:
            wanted = (
                f"{form.block} codes" if name == "codes" else "one, or one for each equal group"
            )
            raise InputError(
                f"for {_TRIED_BLOCKS} blocks, decode of {form} gives {name} of shape "
                f"{shape_text(shape) or '()'}; give each block {wanted}"
            )
