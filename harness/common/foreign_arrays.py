"""Brings any library's array to the host, by DLPack."""

from contextlib import suppress
from typing import Any

import numpy as np

from ...reference.tensors.tensor import Array

_HOST = (1, 0)


class _CopiedToHost:
    def __init__(self, array: Any) -> None:
        self._array = array

    def __dlpack__(self, **_: object) -> Any:
        return self._array.__dlpack__(dl_device=_HOST, copy=True)


def on_host(array: Any) -> Array:
    # PyTorch gives out no tensor that has a gradient, and only its newest releases copy one.
    if hasattr(array, "detach") and hasattr(array, "cpu"):
        array = array.detach().cpu()
        if str(array.dtype) == "torch.bfloat16":  # which it cannot hand to NumPy
            array = array.float()
    if not hasattr(array, "__dlpack_device__"):
        return np.asarray(array)
    if hasattr(array, "__array__"):
        with suppress(TypeError):  # CuPy refuses
            return np.asarray(array)
    is_here = array.__dlpack_device__()[0] == _HOST[0]
    return np.from_dlpack(array if is_here else _CopiedToHost(array))
