"""ResNet-50 v1.5 on 224x224 images, which strides in a block's 3x3 convolution."""

from collections import Counter

# For each stage: its bottleneck width, its number of blocks, and the first block's stride.
_STAGES = ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2))
_EXPANSION = 4
_CLASSES = 1000


def resnet50(batch: int = 1) -> Counter[str]:
    """Each distinct layer, in network order, with how often it occurs."""
    layers: Counter[str] = Counter()

    def convolve(features: int, size: int, filters: int, window: int, stride: int = 1) -> None:
        layers[
            f"convolution:input={batch}x{features}x{size}x{size}:filters={filters}:window={window}"
            f":stride={stride}:padding={window // 2}:bias=none"
        ] += 1
        size //= stride
        layers[f"batch_norm:input={batch}x{filters}x{size}x{size}:scale_shift=yes"] += 1

    convolve(3, 224, 64, 7, stride=2)
    features, size = 64, 56  # after max pooling
    for width, blocks, first_stride in _STAGES:
        for block in range(blocks):
            stride = first_stride if block == 0 else 1
            convolve(features, size, width, 1)
            convolve(width, size, width, 3, stride)
            convolve(width, size // stride, _EXPANSION * width, 1)
            if block == 0:  # the projection shortcut
                convolve(features, size, _EXPANSION * width, 1, stride)
            features, size = _EXPANSION * width, size // stride
    layers[f"fully_connected:input={batch}x{features}:outputs={_CLASSES}"] += 1
    layers[f"softmax:input={batch}x{_CLASSES}"] += 1
    return layers
