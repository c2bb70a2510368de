"""Whether a device can launch a plan."""

from math import prod

from ..capabilities import Capabilities
from ..codegen.ptx import local_limit
from ..plan import Plan


def exceeded_limit(plan: Plan, local_bytes: int, device: Capabilities) -> str | None:
    for launch in plan.launches:
        if prod(launch.local_size) > device.max_group_size:
            return (
                f"needs work-groups of {prod(launch.local_size)}, "
                f"but the device allows {device.max_group_size}"
            )
        limits = device.max_group_extents
        if any(size > most for size, most in zip(launch.local_size, limits, strict=False)):
            return f"needs local size {launch.local_size}, but the device allows {limits}"
    if local_bytes > (room := local_limit(plan.programs[-1].options, device.local_bytes)):
        return f"needs {local_bytes} bytes of local memory, but the device has {room}"
    for buffer in plan.buffers:
        if buffer.role == "scratch" and buffer.tensor.stored_bytes > device.max_buffer_bytes:
            return f"its scratch buffer '{buffer.name}' is larger than the device allows"
    return None
