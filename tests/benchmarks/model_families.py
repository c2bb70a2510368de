"""The sizes of well-known models, from their published configurations."""

from typing import NamedTuple


class Transformer(NamedTuple):
    width: int
    hidden: int
    heads: int
    cache_heads: int
    head_size: int
    # The vocabulary of a language model. For the others, the tokens of one input.
    count: int


LANGUAGE = {
    "GPT-2": Transformer(768, 3072, 12, 12, 64, 50257),
    "Qwen2.5 0.5B": Transformer(896, 4864, 14, 2, 64, 151936),
    "Llama 3.2 1B": Transformer(2048, 8192, 32, 8, 64, 128256),
    "Qwen2.5 1.5B": Transformer(1536, 8960, 12, 2, 128, 151936),
    "Gemma 2 2B": Transformer(2304, 9216, 8, 4, 256, 256000),
    "Phi-2": Transformer(2560, 10240, 32, 32, 80, 51200),
    "Llama 3.2 3B": Transformer(3072, 8192, 24, 8, 128, 128256),
    "Phi-3 mini": Transformer(3072, 8192, 32, 32, 96, 32064),
    "Llama 2 7B": Transformer(4096, 11008, 32, 32, 128, 32000),
    "Qwen2.5 7B": Transformer(3584, 18944, 28, 4, 128, 152064),
    "Llama 3 8B": Transformer(4096, 14336, 32, 8, 128, 128256),
    "Qwen2.5 14B": Transformer(5120, 13824, 40, 8, 128, 152064),
    "Llama 3 70B": Transformer(8192, 28672, 64, 8, 128, 128256),
}
ENCODERS = {
    "BERT base": Transformer(768, 3072, 12, 12, 64, 384),
    "ViT-B/16": Transformer(768, 3072, 12, 12, 64, 197),
    "CLIP ViT-L/14": Transformer(1024, 4096, 16, 16, 64, 577),
    "SigLIP 400M": Transformer(1152, 4304, 16, 16, 72, 729),
    "DINOv2 giant": Transformer(1536, 4096, 24, 24, 64, 1370),
    "Whisper base": Transformer(512, 2048, 8, 8, 64, 1500),
    "Whisper large": Transformer(1280, 5120, 20, 20, 64, 1500),
    "wav2vec 2.0 large": Transformer(1024, 4096, 16, 16, 64, 499),
    "Stable Diffusion 1.5, second level": Transformer(640, 2560, 8, 8, 80, 1024),
    "Stable Diffusion XL, second level": Transformer(640, 2560, 10, 10, 64, 4096),
    "Stable Diffusion XL, third level": Transformer(1280, 5120, 20, 20, 64, 1024),
    "DiT-XL/2": Transformer(1152, 4608, 16, 16, 72, 1024),
}


class Layer(NamedTuple):
    """A convolution on a square image, with a padding that keeps its size."""

    features: int
    size: int
    filters: int
    window: int
    stride: int = 1
    groups: int = 1


def _residual(width, size):
    return [
        Layer(width, size, width, 3),
        Layer(width, size, 4 * width, 1),
        Layer(4 * width, size, width, 1),
    ]


VISION = (
    # ResNet, VGG, YOLOv8, EfficientNet and DeepLab.
    *(layer for n in range(4) for layer in _residual(64 << n, 56 >> n)),
    *(Layer(128, 56, 128, 3, 2), Layer(3, 224, 64, 7, 2), Layer(512, 28, 1024, 1, 2)),
    *(Layer(128, 112, 128, 3), Layer(256, 56, 256, 3), Layer(512, 28, 512, 3)),
    *(Layer(48, 160, 48, 3), Layer(96, 80, 192, 3, 2), Layer(192, 40, 192, 3)),
    *(Layer(40, 28, 240, 1), Layer(672, 14, 112, 1), Layer(256, 65, 256, 3)),
)
# ResNeXt and RegNet.
GROUPED = (
    *(Layer(128 << n, 56 >> n, 128 << n, 3, 1, 32) for n in range(4)),
    *(Layer(448, 14, 448, 3, 1, 8), Layer(432, 14, 432, 3, 1, 9)),
)
# MobileNet, EfficientNet and ConvNeXt.
DEPTHWISE = tuple(
    Layer(features, size, features, window, stride, features)
    for features, size, window, stride in (
        *((96, 112, 3, 2), (144, 56, 3, 1), (384, 14, 3, 1)),
        *((240, 28, 5, 1), (672, 14, 5, 1), (96, 56, 7, 1), (384, 14, 7, 1)),
    )
)
# Stable Diffusion's U-Net, and its decoder.
DIFFUSION = (
    *(Layer(320, 64, 320, 3), Layer(640, 32, 640, 3), Layer(1280, 16, 1280, 3)),
    *(Layer(1280, 8, 1280, 3), Layer(960, 32, 640, 3), Layer(320, 64, 320, 3, 2)),
    *(Layer(512, 64, 512, 3), Layer(512, 128, 512, 3), Layer(256, 256, 256, 3)),
)
# Whisper and wav2vec 2.0, whose `size` is a length.
SPEECH = (
    *(Layer(80, 3000, 512, 3), Layer(128, 3000, 1280, 3), Layer(768, 3000, 768, 3, 2)),
    *(Layer(512, 7999, 512, 3, 2), Layer(512, 1999, 512, 3, 2)),
)
