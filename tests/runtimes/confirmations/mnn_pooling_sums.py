"""On images, both average poolings sum in f16, at the precision that is meant to compute in f32."""

import numpy as np
from mnn_common import built, confirm, image_of, pixels_of, queue

GROUP = 64
PROGRAMS = {
    dtype: built("pooling.cl", dtype, f"-DPOOL_AVG -DLOCAL_SIZE={GROUP}")
    for dtype in (np.float16, np.float32)
}


def mean(function, items, value, dtype):
    """Of a plane of 56 x 56 equal values."""
    source, target = (image_of(np.full((n, n, 4), value, dtype)) for n in (56, 1))
    plane, sizes = np.int32([56, 56]), (items, 1, 1)
    shapes = (plane, np.int32(1), np.int32([0, 0]), plane, plane)
    kernel = getattr(PROGRAMS[dtype], function)
    kernel(queue, sizes, sizes, *np.int32(sizes), source, *shapes, target, target)
    return float(pixels_of(target, dtype)[0, 0, 0])


for function, items, value in (("pooling", 1, 1), ("global_pooling", GROUP, 21)):
    fault, control = (mean(function, items, value, dtype) for dtype in PROGRAMS)
    confirm(
        abs(control / value - 1) < 1e-6 and abs(fault / value - 1) > 0.1,
        f"{function}: the mean of {value}s is {fault:.4g} in f16, and {control:.4g} in f32",
    )
