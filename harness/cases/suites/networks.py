"""Well-known networks at inference: each distinct layer, in order, with how often it occurs."""

from collections import Counter

_CLASSES = 1000
# For each depthwise layer: its features, input size and stride.
MOBILENET_DEPTHWISE = (
    *((32, 112, 1), (64, 112, 2), (128, 56, 1), (128, 56, 2), (256, 28, 1), (256, 28, 2)),
    *[(512, 14, 1)] * 5,
    *((512, 14, 2), (1024, 7, 1)),
)
# For each stage: its filters, and its number of convolutions.
_VGG16_STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))


def mobilenet(batch: int = 1) -> Counter[str]:
    """MobileNet v1 on 224x224 images, with each batch norm folded into its convolution."""

    def convolution(features: int, size: int, filters: int, keys: str) -> str:
        shape = f"{batch}x{features}x{size}x{size}"
        return f"convolution:input={shape}:filters={filters}:{keys}:activation=clamp@0@6"

    layers = [convolution(3, 224, 32, "window=3:stride=2:padding=1")]
    widths = [features for features, _, _ in MOBILENET_DEPTHWISE[1:]] + [1024]
    for (features, size, stride), filters in zip(MOBILENET_DEPTHWISE, widths, strict=True):
        depthwise = f"window=3:stride={stride}:padding=1:groups={features}"
        layers.append(convolution(features, size, features, depthwise))
        layers.append(convolution(features, size // stride, filters, "window=1"))
    layers.append(f"pooling:input={batch}x1024x7x7:mode=average")
    layers.append(f"fully_connected:input={batch}x1024:outputs={_CLASSES}")
    return Counter([*layers, f"softmax:input={batch}x{_CLASSES}"])


def vgg16(batch: int = 1) -> Counter[str]:
    layers, features, size = [], 3, 224
    for filters, count in _VGG16_STAGES:
        for _ in range(count):
            shape, features = f"{batch}x{features}x{size}x{size}", filters
            layers.append(
                f"convolution:input={shape}:filters={filters}:window=3:padding=1:activation=relu"
            )
        layers.append(f"pooling:input={batch}x{features}x{size}x{size}:window=2:stride=2")
        size //= 2
    for terms in (features * size * size, 4096):
        layers.append(f"fully_connected:input={batch}x{terms}:outputs=4096:activation=relu")
    layers.append(f"fully_connected:input={batch}x4096:outputs={_CLASSES}")
    return Counter([*layers, f"softmax:input={batch}x{_CLASSES}"])


def bert(batch: int = 1) -> Counter[str]:
    """The twelve encoder blocks of BERT-base, on 128 tokens."""
    tokens, heads, scores = f"{batch}x128x768", f"{batch}x12x128x64", f"{batch}x12x128x128"
    rows = batch * 128
    in_a_block = {
        f"fully_connected:input={rows}x768:outputs=768": 4,
        f"permute:input={batch}x128x12x64:order=byfx": 3,
        f"gemm:input={heads}+{heads}:transpose=b:alpha=0.125": 1,
        f"eltwise:input={scores}+{batch}x1x1x128": 1,
        f"softmax:input={scores}:axis=x": 1,
        f"gemm:input={scores}+{heads}": 1,
        f"permute:input={heads}:order=byfx": 1,
        f"eltwise:input={tokens}+{tokens}": 2,
        f"mvn:input={tokens}:epsilon=1e-12:scale_shift=yes": 2,
        f"fully_connected:input={rows}x768:outputs=3072:activation=gelu": 1,
        f"fully_connected:input={rows}x3072:outputs=768": 1,
    }
    return Counter({case: 12 * count for case, count in in_a_block.items()})
