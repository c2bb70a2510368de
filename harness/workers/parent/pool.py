"""A pool of workers on one device, and what they share."""

from pathlib import Path

from ....device.plan import GUARD_BYTES, Plan
from ...common.host import usable_cores
from ...common.text import counted, size_text
from ..messages import Job
from .device import Device
from .health import Health
from .launch_log import LaunchLog
from .memory import BUILD_BYTES, WORKER_BYTES, host_bytes
from .profile import Profile
from .sharing import Budget, DeviceGate, Rounds


class Pool:
    def __init__(
        self,
        device: Device,
        workers: int,
        memory: int,
        timeout: float | None,
        *,
        uses_batches: bool = False,
        profile: Profile | None = None,
        launch_log: LaunchLog | None = None,
        deadline: float | None = None,
        health: Health | None = None,
        plugins: tuple[Path, ...] = (),
        host_threads: int | None = None,
    ) -> None:
        self.device = device
        self.timeout = timeout
        self.uses_batches = uses_batches
        self.profile = profile or Profile()
        self.launch_log = launch_log
        self.deadline = deadline
        # Idle workers may take a quarter of the budget; the rest is for tensors.
        workers = min(workers, device.traits.most_workers or workers)
        self.size = max(1, min(workers, memory // (4 * WORKER_BYTES)))
        self.host_threads = host_threads or max(1, usable_cores() // self.size)
        # The files that a worker needs for their ops.
        self.plugins = plugins
        self.memory = memory
        # A compiler that runs away would otherwise take the machine down.
        self.most_build_bytes = max(memory, BUILD_BYTES)
        self.host_budget = Budget(memory - self.size * WORKER_BYTES)
        claimed = int(0.9 * device.capabilities.global_bytes)
        self.device_budget = Budget(min(claimed, device.traits.most_bytes or claimed))
        self.gate = DeviceGate()
        self.rounds = Rounds()
        self.builds_in_rounds = uses_batches and device.capabilities.kind != "gpu"
        self.health = health or Health()

    def device_shortage(self, plan: Plan) -> str | None:
        """Why the device has no room for the plan, if it has none."""
        device = self.device.capabilities
        largest = max(buffer.tensor.stored_bytes for buffer in plan.buffers)
        if largest + 2 * GUARD_BYTES > device.max_buffer_bytes:
            limit = size_text(device.max_buffer_bytes)
            return f"needs a buffer of {size_text(largest)}; the device allows {limit}"
        if (needed := plan.device_bytes) > self.device_budget.total:
            limit = size_text(self.device_budget.total)
            return f"needs {size_text(needed)} on the device, which has {limit} to use"
        return None

    def shortage(self, job: Job) -> str | None:
        """Why the job can never have the memory that it needs, if it cannot."""
        if on_device := next(filter(None, map(self.device_shortage, job.plans)), None):
            return on_device
        if (needed := host_bytes(job, self.device.capabilities)) > self.host_budget.total:
            workers = f"{counted(self.size, 'worker')} of {size_text(WORKER_BYTES)}"
            return (
                f"needs {size_text(needed)} of memory beside {workers}; "
                f"the budget is {size_text(self.memory)} (see --memory and --jobs)"
            )
        return None
