"""Makes GGUF files whose data are a hole, so that their size costs nothing."""

import struct
from math import prod

from clverify.harness.cases.importers.gguf_header import GGML_TYPES

_NUMBERS = {name: number for number, (name, *_) in GGML_TYPES.items()}
_TYPES = {bool: (7, "?"), int: (4, "I"), float: (6, "f"), str: (8, None), list: (9, None)}


def _packed(value):
    if isinstance(value, str):
        return struct.pack("<Q", len(text := value.encode())) + text
    if isinstance(value, list):
        start = struct.pack("<IQ", _TYPES[type(value[0])][0], len(value))
        return start + b"".join(map(_packed, value))
    return struct.pack(f"<{_TYPES[type(value)][1]}", value)


def written(path, settings, tensors):
    """`tensors` has a shape and a format for each name. A format may be a number."""
    parts, offset = [b"GGUF", struct.pack("<IQQ", 3, len(tensors), len(settings))], 0
    for name, value in settings.items():
        parts += _packed(name), struct.pack("<I", _TYPES[type(value)][0]), _packed(value)
    for name, (shape, stored) in tensors.items():
        kind, offset = _NUMBERS.get(stored, stored), offset + -offset % 32
        place = struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape[::-1], kind, offset)
        parts += _packed(name), place
        _, block, size = GGML_TYPES.get(kind, ("", 1, 1))
        offset += prod(shape) // block * size
    with path.open("wb") as file:
        length = file.write(b"".join(parts))
        file.truncate(length + -length % 32 + offset)
    return path


def small_model(architecture="llama", own=None, block=None, blocks=2, width=256):
    """Its settings and tensors. `own` adds to the settings, and `block` to each block's tensors."""
    own = {
        "block_count": blocks,
        "embedding_length": width,
        "attention.head_count": width // 64,
        "attention.head_count_kv": 2,
        "attention.layer_norm_rms_epsilon": 1e-5,
    } | (own or {})
    settings = {f"{architecture}.{name}": value for name, value in own.items()}
    vector = ((width,), "f32")
    block = {
        "attn_norm.weight": vector,
        "attn_q.weight": ((width, width), "q4_k"),
        "attn_k.weight": ((128, width), "q4_0"),
        "attn_v.weight": ((128, width), "q6_k"),
        "attn_output.weight": ((width, width), "f16"),
        "ffn_norm.weight": vector,
        "ffn_gate.weight": ((3 * width, width), "q5_k"),
        "ffn_up.weight": ((3 * width, width), "q5_k"),
        "ffn_down.weight": ((width, 3 * width), "mxfp4"),
    } | (block or {})
    tensors = {f"blk.{n}.{name}": t for n in range(blocks) for name, t in block.items() if t}
    tensors |= {"token_embd.weight": ((100, width), "q8_0"), "output_norm.weight": vector}
    return {"general.architecture": architecture} | settings, tensors
