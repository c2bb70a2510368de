"""What every attention kernel claims, and the constants of logits.h."""

from ....reference.ops.attention import Attention
from ....reference.tensors.dtypes import FLOATS
from ....reference.tensors.layouts import ATTENTION_LAYOUTS
from ...codegen.placement import element_at
from ...key import Feature, Key

ATTENTION_KEY = Key(
    dtypes=FLOATS,
    layouts=ATTENTION_LAYOUTS,
    features=(
        Feature.ANY_TENSOR,
        *("grouped_queries", "value_size", "cache_dtype", "cache_layout", "lengths"),
        *("causal_first", "causal_last", "ahead", "window", "softcap", "sinks"),
        *("bool_mask", "added_mask", "mask_shape", "mask_dtype"),
    ),
)


def logit_constants(op: Attention) -> dict[str, int | float | str]:
    constants: dict[str, int | float | str] = {
        "GROUP": op.group,
        "CACHE_HEADS": op.cache_heads,
        "QUERIES": op.queries,
        "KEYS": op.cache_size,
        "HEAD_SIZE": op.head_size,
        "VALUE_SIZE": op.value_size,
        "CAUSAL": op.causal != "no",
        "ALIGNED_TO_LAST": op.causal == "last",
        "AHEAD": op.ahead,
        "WINDOW": op.window,
        "HAS_LENGTHS": op.lengths,
        "HAS_SINKS": op.sinks,
        "SCALE": op.scale,
        "BOOL_MASK": op.mask == "bool",
        "ADDED_MASK": op.mask == "added",
    }
    if op.softcap:
        constants["SOFTCAP"] = op.softcap
    if mask := op.tensors.get("mask"):
        place = element_at("MASK", mask, ("b", "head", "query", "key"))
        constants["STRETCHED_MASK_AT(b, head, query, key)"] = place
    return constants
