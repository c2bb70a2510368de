"""The `speed` suite: layers of production size, each bound by memory or by arithmetic."""

from collections import Counter

from .networks import MOBILENET_DEPTHWISE
from .resnet50 import resnet50

_BATCH = 32
_SINGLE_LAYERS = (
    "softmax:input=8192x4096",
    "softmax:input=65536x128",
    "softmax:input=128x50257",
    "softmax:input=32x21x128x128",
    "batch_norm:input=64x256x56x56",
    "batch_norm:input=64x256x56x56:stats=given",
    "batch_norm:input=64x2048x7x7",
    "reorder:input=64x256x56x56:out_layout=byxf",
    "reorder:input=64x256x56x56:layout=byxf:out_layout=bfyx",
    "fully_connected:input=1x25088:outputs=4096",
    "fully_connected_grad_input:input=4096x768:outputs=3072",
    "fully_connected_grad_input:input=4096x4096:outputs=4096",
    "pooling:input=64x64x112x112:window=3:stride=2:padding=1",
    "pooling:input=64x256x28x28:mode=average:window=3:padding=1",
    "pooling:input=256x2048x7x7:mode=average",
    "eltwise:input=32x256x56x56+32x256x56x56",
    "eltwise:input=32x256x56x56+1x256x1x1:mode=prod",
    "mvn:input=32x512x768:scale_shift=yes",
    "lrn:input=64x96x55x55",
    "concatenation:input=64x256x28x28+64x32x28x28",
    "permute:input=32x512x12x64:order=byfx",
    "permute:input=32x512x12x64:order=byxf",
    "gemm:input=8x12x512x64+8x12x512x64:transpose=b",
    "gemm:input=8x12x512x512+8x12x512x64",
    "gemm:input=4096x4096+4096x4096",
)
_ALSO_IN_8_BITS = (
    "fully_connected:input=128x4096:outputs=4096",
    "fully_connected:input=4096x768:outputs=3072",
    "fully_connected:input=4096x4096:outputs=4096",
)


def resnet50_convolutions(batch: int) -> Counter[str]:
    layers = resnet50(batch)
    return Counter({case: n for case, n in layers.items() if case.startswith("convolution:")})


def mobilenet_depthwise(batch: int) -> Counter[str]:
    return Counter(
        f"convolution:input={batch}x{features}x{size}x{size}:filters={features}:window=3"
        f":stride={stride}:padding=1:groups={features}:bias=none"
        for features, size, stride in MOBILENET_DEPTHWISE
    )


def workloads() -> dict[tuple[str, str], Counter[str]]:
    """By name and dtype, the cases whose times add up to one figure, and how often each counts."""
    layers = {case: Counter([case]) for case in (*_SINGLE_LAYERS, *_ALSO_IN_8_BITS)}
    layers["ResNet-50's convolutions"] = resnet50_convolutions(_BATCH)
    layers["MobileNet's depthwise convolutions"] = mobilenet_depthwise(_BATCH)
    return {
        (name, dtype): Counter({f"{case}:dtype={dtype}": n for case, n in cases.items()})
        for name, cases in layers.items()
        for dtype in ("f32", "f16", *["i8"] * (name in _ALSO_IN_8_BITS))
    }


def speed() -> list[str]:
    return [case for cases in workloads().values() for case in cases]
