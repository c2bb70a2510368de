"""kernel_mul_mv_id_mxfp4_f32_flat assumes sub-groups of 16, but does not require them."""

import numpy as np
from llama_cpp_common import confirm, error, launch, normal

ROWS, TERMS = 4, 256
BLOCKS = TERMS // 32
values = normal(TERMS)
# The code 2 and the exponent 127 make each weight 1.
weights = {"src0_q": np.full(ROWS * TERMS // 2, 0x22, np.uint8)}
weights["src0_e"] = np.full(ROWS * BLOCKS, 127, np.uint8)


def error_of(name):
    result, expert = np.zeros(ROWS, np.float32), np.zeros(1, np.int32)
    arguments = {"src1": values, "src2": expert, "ne00": TERMS, "nb01": 17 * BLOCKS, "ne0": ROWS}
    launch(f"{name}.cl", f"kernel_{name}", (16, 2), (16, 2), dst=result, **weights, **arguments)
    return error(result, values.sum())


control, fault = map(error_of, ("mul_mv_mxfp4_f32_flat", "mul_mv_id_mxfp4_f32_flat"))
confirm("one expert, and the same matrix alone", control=control, fault=fault)
