"""Two faults in how flash_attn_f32 fills its tile of keys and values in local memory."""

import numpy as np
from llama_cpp_common import confirm, error, launch, normal

HEADS, QUERIES, SCALE = 64, 16, 0.1


def error_of(size, tile, count, sub_group=32, factor=1):
    queries, keys, values = normal(QUERIES, size), normal(count, size), normal(count, size) * factor
    result, row = np.zeros((HEADS, QUERIES, size), np.float32), 4 * size
    arguments = {"q_void": queries, "k_void": keys, "v_void": values, "o_void": result}
    arguments |= {"n_q": QUERIES, "n_kv": count, "n_head": HEADS, "n_head_kv": 1, "scale": SCALE}
    arguments |= dict.fromkeys(("q_nb1", "k_nb1", "v_nb1", "o_nb2"), row)
    arguments |= {"o_nb1": QUERIES * row, "mask_void": None, "sinks_void": None}
    constants = (
        f"-DDK={size} -DDV={size} -DBLOCK_M={tile[0]} -DBLOCK_N={tile[1]} -DFA_SG={sub_group}"
    )
    sizes = (tile[0], HEADS), (tile[0], 1)
    launch("flash_attn_f32.cl", "flash_attn_f32", *sizes, constants, **arguments)
    weights = np.exp(SCALE * np.float64(queries) @ keys.T)
    return error(result, weights @ values / weights.sum(1, keepdims=True))


def error_after_nan(count):
    """An earlier launch leaves NaN in local memory."""
    error_of(40, (64, 32), 32, factor=np.nan)
    return error_of(40, (64, 32), count)


# The rows of a tile that no key fills are multiplied by 0, whatever they hold.
confirm("5 and 32 keys", control=error_after_nan(32), fault=error_after_nan(5))

# A barrier is left out if a work-group has at most FA_SG items, but no sub-group size is required.
control, fault = (error_of(192, (16, 16), 48, sub_group) for sub_group in (1, 32))
confirm("heads of 192, without and with that barrier", control=control, fault=fault)
