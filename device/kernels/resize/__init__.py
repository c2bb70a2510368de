"""Kernels for `resize`."""

from .resize_nearest import ResizeNearest
from .resize_planes import ResizePlanes
from .resize_ref import ResizeRef

KERNELS = (ResizeRef(), ResizeNearest(), ResizePlanes())
