"""How MNN lays tensors out in images. Each function gives rows of pixels of four channels."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np

from clverify.harness import api


def blocks(channels):
    return api.ceil_div(channels, 4)


def _in_fours(values, axis):
    """That axis counts blocks, and a new last one holds each block's four."""
    moved = np.moveaxis(values, axis, -1)
    padded = np.pad(moved, [(0, 0)] * (values.ndim - 1) + [(0, -moved.shape[-1] % 4)])
    return np.moveaxis(padded.reshape(*moved.shape[:-1], -1, 4), -2, axis)


def activations(values):
    """A row for each batch item and y, with each block's x side by side. Also for matrices."""
    planes = values.reshape(*values.shape, *(1,) * (4 - values.ndim))
    batch, _, height, _ = planes.shape
    return _in_fours(planes, 1).swapaxes(1, 2).reshape(batch * height, -1, 4)


def vector(values):
    return activations(values.reshape(1, -1))


def filters(values):
    """A row for each block of filters and each tap, and a column for each input channel."""
    taps_first = np.moveaxis(_in_fours(values, 0), 1, 3)
    rows = taps_first.reshape(-1, values.shape[1], 4)
    return np.pad(rows, [(0, 0), (0, -values.shape[1] % 4), (0, 0)])


def depthwise_filters(values):
    """A row for each block of channels, and a column for each tap."""
    return _in_fours(values.reshape(len(values), -1), 0)


# Each order's width and height, by the tensor's shape. Exploring asks of shapes too large to make.
_EXTENTS = {
    activations: lambda batch, channels, y=1, x=1: (blocks(channels) * x, batch * y),
    vector: lambda channels: (blocks(channels), 1),
    filters: lambda count, channels, *window: (4 * blocks(channels), blocks(count) * prod(window)),
    depthwise_filters: lambda count, _, *window: (prod(window), blocks(count)),
}


@dataclass(frozen=True)
class Pixels:
    """An argument that is a tensor in an image."""

    tensor: str
    arranged: Callable = activations

    def image(self, op):
        return api.Image(self.tensor, *_EXTENTS[self.arranged](*op.tensors[self.tensor].shape))
