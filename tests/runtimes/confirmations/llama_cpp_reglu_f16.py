"""kernel_reglu_f16 multiplies in f16 before it applies the gate, and infinity times 0 is NaN."""

import numpy as np
from llama_cpp_common import confirm, error, launch


def error_at(size):
    gate, value, result = np.float16([[-size], [size], [1]])
    launch(
        "glu.cl",
        "kernel_reglu_f16",
        (512,),
        (512,),
        src0=gate,
        src1=value,
        dst=result,
        ne00_off=0,
        ne10_off=0,
    )
    return error(result, 0)


confirm("relu(-300) * 300 and relu(-200) * 200", control=error_at(200), fault=error_at(300))
