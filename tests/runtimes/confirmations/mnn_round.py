"""Ties round away from zero, though MNN imports ONNX's Round, whose ties go to even, as this."""

import numpy as np
from mnn_common import built, confirm, image_of, pixels_of, queue

x = np.float32([[[0.5, 2.5, 1.5, 2.25]]])
source, target = image_of(x), image_of(0 * x)
program = built("unary.cl", np.float32, "-DOPERATOR=round(in)")
program.unary(queue, (1, 1, 1), None, *np.int32([1, 1, 1]), source, target)

got = pixels_of(target, np.float32).ravel()
is_right = got == np.rint(x.ravel())
confirm(is_right.tolist() == [False, False, True, True], f"{x.ravel()} round to {got}")
