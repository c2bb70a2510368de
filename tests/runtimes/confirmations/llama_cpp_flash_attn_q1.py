"""Intel's CPU runtime miscompiles flash attention for one query. The kernel is not at fault."""

import numpy as np
from llama_cpp_common import confirm, error, launch, normal

SIZE, KEYS, SCALE = 40, 70, 0.15
CONSTANTS = f"-DDK={SIZE} -DDV={SIZE} -DBLOCK_M=64 -DBLOCK_N=32 -DFA_SG=32"


def error_of(name, dtype, options):
    query, keys, values = (dtype(normal(*shape)) for shape in ((SIZE,), *[(KEYS, SIZE)] * 2))
    result, row = np.zeros(SIZE, dtype), query.nbytes
    arguments = {"q_void": query, "k_void": keys, "v_void": values, "o_void": result}
    arguments |= {"n_q": 1, "n_kv": KEYS, "n_head": 1, "n_head_kv": 1, "k_nb1": row, "v_nb1": row}
    arguments |= {"scale": SCALE, "mask_void": None, "sinks_void": None}
    launch(f"{name}.cl", f"{name}_q1", (32, 1), (32, 1), f"{CONSTANTS} {options}", **arguments)
    weights = np.exp(SCALE * np.float64(keys) @ query)
    return error(result, weights @ values / weights.sum())


for name, dtype in {"flash_attn_f32": np.float32, "flash_attn_f16": np.float16}.items():
    control, fault = (error_of(name, dtype, options) for options in ("-cl-opt-disable", ""))
    confirm(f"{name}_q1, optimised and not", control=control, fault=fault)
