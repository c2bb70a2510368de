from . import of_pytorch_gpu

# TF32 changes nothing but products of f32.
_PRODUCTS = ("convolution", "fully_connected", "gemm")
CASES = [c for c in of_pytorch_gpu.CASES if c.startswith(_PRODUCTS) and c.endswith("dtype=f32")]
takes, convert = of_pytorch_gpu.takes, of_pytorch_gpu.convert


def compute(op, **inputs):
    return of_pytorch_gpu.compute_with(True, op, **inputs)
