"""Checks MNN's OpenCL kernels, unmodified, from your own checkout.

export MNN_KERNELS=~/MNN/source/backend/opencl/execution/cl
clverify sweep --plugin docs/examples/mnn/plugin.py --kernel mnn_softmax_channel
"""

from mnn_wrappers import convolutions, elementwise, matmul, norms, pooling, softmax

_FAMILIES = (convolutions, matmul, pooling, softmax, norms, elementwise)
# clverify looks for classes among a plugin's own names.
globals().update({each.name: each for family in _FAMILIES for each in family.KERNELS})
