"""The names of a node's operands and outputs, and the defaults of its attributes."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import onnx

from ..onnx_library import default_attributes
from ..onnx_values import ORT


class Signature(NamedTuple):
    inputs: Sequence[str]
    outputs: Sequence[str]
    defaults: Mapping[str, Any]


def _signature(inputs: str = "", outputs: str = "", **defaults: object) -> Signature:
    return Signature(inputs.split(), outputs.split(), defaults)


_SKIP_OUTPUTS = "output mean inv_std_var input_skip_bias_sum"
_NORM = {"axis": -1, "epsilon": 1e-5}
# What the onnx package has no schema for, as of ONNX Runtime 1.32. Names are only for messages.
_OF_ONNX_RUNTIME = {
    "LayerNormalization": _signature("X Scale B", "Y Mean InvStdDev", **_NORM),
    "SimplifiedLayerNormalization": _signature("X scale", "Y inv_std_var", **_NORM),
    f"{ORT}SkipLayerNormalization": _signature("", _SKIP_OUTPUTS, epsilon=1e-12),
    f"{ORT}SkipSimplifiedLayerNormalization": _signature("", _SKIP_OUTPUTS, epsilon=1e-12),
    f"{ORT}MatMulNBits": _signature(
        "A B scales zero_points g_idx bias", bits=4, weight_prepacked=0
    ),
    f"{ORT}GroupQueryAttention": _signature(
        "query key value past_key past_value seqlens_k total_sequence_length cos_cache sin_cache "
        "position_ids attention_bias head_sink k_scale v_scale q_norm_weight k_norm_weight "
        "query_seqlens",
        "output present_key present_value output_qk",
        causal=1,
        sliding_window_cache=0,
        local_window_size=-1,
        smooth_softmax=-1,
        k_quant_type=b"NONE",
        v_quant_type=b"NONE",
        kv_cache_bit_width=0,
    ),
    f"{ORT}MultiHeadAttention": _signature(
        "query key value bias key_padding_mask attention_bias past_key past_value "
        "past_sequence_length cache_indirection",
        "output present_key present_value qk",
        mask_filter_value=-10000.0,
    ),
    f"{ORT}RotaryEmbedding": _signature(is_packed_batching=0, scale=1.0),
    f"{ORT}QuickGelu": _signature(alpha=1.702),
    f"{ORT}GatherBlockQuantized": _signature(
        bits=4, block_size=128, quantize_axis=1, gather_axis=0
    ),
    f"{ORT}QGemm": _signature(alpha=1.0),
    f"{ORT}FusedMatMul": _signature(alpha=1.0, transBatchA=0, transBatchB=0),
    f"{ORT}QLinearLeakyRelu": _signature(alpha=0.01),
    f"{ORT}QLinearSoftmax": _signature(axis=-1),
}


@cache
def signature(kind: str, opset: int) -> Signature:
    try:
        schema = onnx.defs.get_schema(kind, opset, "")
    except (onnx.defs.SchemaError, TypeError):  # the second, for an opset that is no C int
        return _OF_ONNX_RUNTIME.get(kind, _signature())
    defaults = default_attributes(schema)
    return Signature([e.name for e in schema.inputs], [e.name for e in schema.outputs], defaults)
