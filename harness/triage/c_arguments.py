"""A plan's arguments, in a bug report's C program."""

import numpy as np

from ...device.arguments import (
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
from ...device.plan import Launch, Plan
from .c_text import c_type, literals


def place_of(plan: Plan, name: str) -> int:
    return [buffer.name for buffer in plan.buffers].index(name)


class Objects:
    """The sub-buffers, images and samplers of a plan, each a variable of the program."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._names: dict[Argument, str] = {}
        self.definitions: list[str] = []

    def argument(self, argument: Argument) -> str:
        """The size and the address that clSetKernelArg takes."""
        if argument is None:
            return "sizeof(cl_mem), NULL"
        if isinstance(argument, LocalMemory):
            return f"{argument.size}, NULL"
        if isinstance(argument, Scalar):
            value = np.array([argument.value], argument.dtype.numpy)
            return f"sizeof({c_type(value)}), &({c_type(value)}){{{next(literals(value))}}}"
        if isinstance(argument, Value):
            data = bytes.fromhex(argument.hex)
            words = ", ".join(
                f"{word:#x}" for word in np.frombuffer(data + bytes(-len(data) % 4), "u4")
            )
            return f"{len(data)}, ((cl_uint[]){{{words}}})"
        name = self._variable(argument)
        return f"sizeof {name}, &{name}"

    def copies(self, launch: Launch) -> list[tuple[str, bool]]:
        """The arguments of `copy_image` after the direction, and whether the image is written."""
        return [(self._copying(image), not image.is_read_only) for image in launch.images]

    def _copying(self, image: Image) -> str:
        memory = f"&buffers[{place_of(self._plan, buffer_of(image) or '')}], {offset_of(image)}"
        extents = ", ".join(map(str, (*image.extents, 1, 1)[:3]))
        return f"{self._variable(image)}, {memory}, (size_t[]){{{extents}}}"

    def _variable(self, argument: Argument) -> str:
        if isinstance(argument, str):
            return f"buffers[{place_of(self._plan, argument)}].memory"
        if argument not in self._names:
            kind, call = self._making(argument)
            self._names[argument] = name = f"object_{len(self._names)}"
            self.definitions.append(f"{kind} {name} = {call};")
        return self._names[argument]

    def _making(self, argument: Argument) -> tuple[str, str]:
        if isinstance(argument, SubBuffer):
            whole = f"&buffers[{place_of(self._plan, argument.tensor)}]"
            return "cl_mem", f"sub_buffer({whole}, {argument.offset}, {argument.size})"
        if isinstance(argument, Sampler):
            modes = f"CL_ADDRESS_{argument.addressing}, CL_FILTER_{argument.filter}".upper()
            return "cl_sampler", f"sampler({int(argument.normalised)}, {modes})"
        assert isinstance(argument, Image)
        names = ["width", "height", "depth"][: len(argument.extents)]
        names[-1] = "array_size" if argument.kind.endswith("array") else names[-1]
        fields = [f".image_type = CL_MEM_OBJECT_IMAGE{argument.kind.upper()}"]
        fields += (f".image_{n} = {size}" for n, size in zip(names, argument.extents, strict=True))
        form = f"CL_{argument.order}, CL_{argument.pixels}"
        return "cl_mem", f"image({form}, (cl_image_desc){{{', '.join(fields)}}}, {argument.size})"
