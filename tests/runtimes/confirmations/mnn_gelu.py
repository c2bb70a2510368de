"""gelu's rational tanh passes -1 before it is cut off, so a negative input gives a positive."""

import numpy as np
from mnn_common import built, confirm, image_of, pixels_of, queue

x = np.linspace(-5, 0, 4000, endpoint=False, dtype=np.float32).reshape(1, -1, 4)
source, target, sizes = image_of(x), image_of(0 * x), (1, x.shape[1], 1)
program = built("unary.cl", np.float32, "-DOPERATOR=gelu(in)")
program.unary(queue, sizes, None, *np.int32(sizes), source, target)

got, x = pixels_of(target, np.float32).ravel(), x.ravel().astype(np.float64)
exact = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
at, control = got.argmax(), np.abs(got - exact)[x > -1].max()
confirm(
    control < 1e-6 and got[at] > 0 > exact[at] + 1e-4,
    f"gelu({x[at]:.3f}) is {got[at]:.2g}, and not {exact[at]:.2g}; control {control:.1g}",
)
