"""Kernels for `fully_connected`."""

from .fully_connected_batch_1 import FullyConnectedBatch1
from .fully_connected_coded import FullyConnectedCodedStreams, FullyConnectedCodedTiles
from .fully_connected_formats import (
    FullyConnectedDecodedTiles,
    FullyConnectedFormatsRef,
    FullyConnectedPanels,
    FullyConnectedStreams,
)
from .fully_connected_image import FullyConnectedImage
from .fully_connected_packed import FullyConnectedImad, FullyConnectedMmad
from .fully_connected_ref import FullyConnectedRef
from .fully_connected_tiled import (
    FullyConnectedBulkTiles,
    FullyConnectedLocalTiles,
    FullyConnectedRegisterTiles,
    FullyConnectedTensorStreams,
    FullyConnectedTensorTiles,
    FullyConnectedVectorStreams,
)

KERNELS = (
    FullyConnectedRef(),
    FullyConnectedLocalTiles(),
    FullyConnectedRegisterTiles(),
    FullyConnectedBatch1(),
    FullyConnectedVectorStreams(),
    FullyConnectedTensorStreams(),
    FullyConnectedBulkTiles(),
    FullyConnectedTensorTiles(),
    FullyConnectedMmad(),
    FullyConnectedImad(),
    FullyConnectedFormatsRef(),
    FullyConnectedStreams(),
    FullyConnectedDecodedTiles(),
    FullyConnectedCodedStreams(),
    FullyConnectedCodedTiles(),
    FullyConnectedPanels(),
    FullyConnectedImage(),
)
