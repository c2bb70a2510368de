"""Kernels for `fully_connected`."""

from .fully_connected_batch_1 import FullyConnectedBatch1
from .fully_connected_formats import (
    FullyConnectedDecodedTiles,
    FullyConnectedFormatsRef,
    FullyConnectedStreams,
)
from .fully_connected_packed import FullyConnectedImad, FullyConnectedMmad
from .fully_connected_ref import FullyConnectedRef
from .fully_connected_tiled import (
    FullyConnectedLocalTiles,
    FullyConnectedRegisterTiles,
    FullyConnectedTensorTiles,
)

KERNELS = (
    FullyConnectedRef(),
    FullyConnectedLocalTiles(),
    FullyConnectedRegisterTiles(),
    FullyConnectedBatch1(),
    FullyConnectedTensorTiles(),
    FullyConnectedMmad(),
    FullyConnectedImad(),
    FullyConnectedFormatsRef(),
    FullyConnectedStreams(),
    FullyConnectedDecodedTiles(),
)
