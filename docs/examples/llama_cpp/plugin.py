"""Checks llama.cpp's OpenCL kernels, unmodified, from your own checkout.

export LLAMA_CPP=~/llama.cpp
clverify sweep --plugin docs/examples/llama_cpp/plugin.py --kernel ggml_rms_norm_mul
"""

from ggml_wrappers import (
    attention,
    binary,
    convolutions,
    experts,
    gates,
    image_products,
    moving,
    norms,
    own_ops,
    products,
    reductions,
    rope,
    softmax,
    unary,
)

_FAMILIES = (
    *(norms, softmax, rope, gates, attention, products, image_products, experts),
    *(unary, binary, reductions, moving, convolutions),
)
# clverify looks for classes among a plugin's own names.
globals().update({each.__name__: each for each in own_ops.OPS})
globals().update({each.name: each for family in _FAMILIES for each in family.KERNELS})
