"""Makes the objects that a plan's arguments stand for. Importing this module loads OpenCL."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pyopencl as cl

from ...arguments import (
    Argument,
    Image,
    LocalMemory,
    Sampler,
    Scalar,
    SubBuffer,
    Value,
    buffer_of,
    offset_of,
)
from ...plan import GUARD_BYTES


def _format(image: Image) -> cl.ImageFormat:
    return cl.ImageFormat(
        getattr(cl.channel_order, image.order), getattr(cl.channel_type, image.pixels)
    )


def _object_type(image: Image) -> Any:
    return getattr(cl.mem_object_type, f"IMAGE{image.kind.upper()}")


def has_format(context: cl.Context, image: Image) -> bool:
    wanted, flags = _format(image), cl.mem_flags.READ_WRITE
    return wanted in cl.get_supported_image_formats(context, flags, _object_type(image))


class Objects:
    """It keeps them alive, which a kernel does not. Equal arguments are one object."""

    def __init__(self, queue: cl.CommandQueue, memory: Mapping[str, cl.Buffer]) -> None:
        self._queue = queue
        self._memory = memory
        self._made: dict[Argument, Any] = {}
        # The memory of each image1d_buffer_t.
        self._under: dict[Image, cl.Buffer] = {}

    def of(self, argument: Argument) -> Any:
        if isinstance(argument, Scalar):
            return argument.dtype.numpy.type(argument.value)
        if argument not in self._made:
            self._made[argument] = self._new(argument)
        return self._made[argument]

    def release(self) -> None:
        """Before the buffers. NVIDIA's driver crashes on a sub-buffer that outlives its parent."""
        self._made.clear()
        self._under.clear()

    def _new(self, argument: Argument) -> Any:
        context = self._queue.context
        match argument:
            case str(name):
                return self._memory[name]
            case Value(digits):
                return bytes.fromhex(digits)
            case LocalMemory(size):
                return cl.LocalMemory(size)
            case SubBuffer(size=size):
                whole, start = self._place(argument)
                return whole.get_sub_region(start, size or 0)
            case Sampler():
                addressing = getattr(cl.addressing_mode, argument.addressing.upper())
                filter_mode = getattr(cl.filter_mode, argument.filter.upper())
                return cl.Sampler(context, argument.normalised, addressing, filter_mode)
            case Image():
                return self._image(argument)
        return None

    def _image(self, image: Image) -> cl.Image:
        is_array = image.kind.endswith("array")
        description: Any = cl.ImageDescriptor()
        description.image_type = _object_type(image)
        description.shape = image.extents[:-1] if is_array else image.extents
        description.array_size = image.extents[-1] if is_array else 0
        context, flags = self._queue.context, cl.mem_flags.READ_WRITE
        if image.kind == "1d_buffer":
            # PoCL cannot put an image on a sub-buffer. This copy takes in the guard zone after it.
            own, end = self._memory[buffer_of(image) or ""], offset_of(image) + image.size
            guard = GUARD_BYTES if own.offset and end == own.size else 0
            description.buffer = self._under[image] = cl.Buffer(context, flags, image.size + guard)
        return cl.Image(context, flags, _format(image), desc=description)

    def _place(self, argument: Image | SubBuffer) -> tuple[cl.Buffer, int]:
        """A sub-buffer cannot have one of its own, and PoCL crashes on copying an image to one."""
        own = self._memory[buffer_of(argument) or ""]
        whole: Any = own.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT) or own
        return whole, own.offset + offset_of(argument)

    def copy(self, image: Image, *, to_image: bool) -> None:
        """Between an image and the memory that it stands for."""
        (whole, start), queue, made = self._place(image), self._queue, self.of(image)
        # pyopencl's public function does not know 1-D images.
        place, copies = ((0, 0, 0), image.extents), cast(Any, cl._cl)
        if image.kind == "1d_array":
            # NVIDIA's driver copies only the first of these to a buffer or from one.
            pixels = np.empty(image.size, np.uint8)
            if to_image:
                cl.enqueue_copy(queue, pixels, whole, src_offset=start)
                copies._enqueue_write_image(queue, made, *place, pixels)
            else:
                copies._enqueue_read_image(queue, made, *place, pixels)
                cl.enqueue_copy(queue, whole, pixels, dst_offset=start)
        elif (under := self._under.get(image)) is None:
            if to_image:
                copies._enqueue_copy_buffer_to_image(queue, whole, made, start, *place)
            else:
                copies._enqueue_copy_image_to_buffer(queue, made, whole, *place, start)
        elif to_image:
            cl.enqueue_copy(queue, under, whole, byte_count=under.size, src_offset=start)
        else:
            cl.enqueue_copy(queue, whole, under, byte_count=under.size, dst_offset=start)
