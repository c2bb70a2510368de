"""For a plane of 1 x 1 the host builds with LOCAL_SIZE=1, which leaves global_pooling out."""

import numpy as np
from mnn_common import built, confirm

one, two = (
    built("pooling.cl", np.float32, f"-DLOCAL_SIZE={size}").kernel_names.split(";")
    for size in (1, 2)
)
confirm("global_pooling" in set(two) - set(one), f"the kernels are {one}, and with 2 items {two}")
