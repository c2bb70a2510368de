"""Builds and loads Plans. Importing this module loads OpenCL, so only workers do."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from math import prod
from pathlib import Path
from random import Random

import pyopencl as cl

from ....reference.tensors.tensor import Array
from ...capabilities import Capabilities, Kind
from ...codegen import ptx
from ...plan import Buffer, LocalMemory, Plan, Role
from ..binary_cache import BinaryCache
from ..executor import BuiltLimit
from ..oclgrind import log as oclgrind
from .buffers import BareBuffer, GuardedBuffer
from .builder import Builder
from .execution import DriverError, Execution, Launches, OclgrindExecution
from .instruments import Instruments
from .staging import Staging

# Variables through which a user changes what the same source and options compile to.
_BUILD_VARIABLES = (
    "AMD_OCL_BUILD",
    "CL_CONFIG_",
    "CLOVER_",
    "IGC_",
    "OCLGRIND_BUILD",
    "POCL_",
    "PYOPENCL_BUILD",
    "RUSTICL_",
)


def visible_devices() -> list[cl.Device]:
    devices: list[cl.Device] = []
    # A loader without drivers, and a platform without devices, both answer with an error.
    with suppress(cl.LogicError):
        for platform in cl.get_platforms():
            with suppress(cl.Error):
                devices += platform.get_devices()
    return devices


def _kind(device: cl.Device) -> Kind:
    if "oclgrind" in device.platform.name.lower() or "emulation" in device.platform.name.lower():
        return "simulator"
    if device.type & cl.device_type.CPU:
        return "cpu"
    return "gpu" if device.type & cl.device_type.GPU else "accelerator"


def _compute_capability(device: cl.Device) -> int:
    if "NVIDIA" not in device.platform.name or "cl_nv_device_attribute" not in device.extensions:
        return 0
    return 10 * device.compute_capability_major_nv + device.compute_capability_minor_nv


def capabilities_of(device: cl.Device) -> Capabilities:
    return Capabilities(
        name=device.name.strip(),
        kind=_kind(device),
        vendor=device.vendor.strip(),
        platform=device.platform.name.strip(),
        platform_version=device.platform.version.strip(),
        version=device.version.strip(),
        driver_version=device.driver_version.strip(),
        profile=device.profile,
        extensions=tuple(sorted(device.extensions.split())),
        compute_units=device.max_compute_units,
        max_group_size=device.max_work_group_size,
        max_group_extents=tuple(device.max_work_item_sizes),
        local_bytes=device.local_mem_size,
        global_bytes=device.global_mem_size,
        max_buffer_bytes=device.max_mem_alloc_size,
        float_vector_width=device.native_vector_width_float,
        shares_host_memory=bool(device.host_unified_memory),
        build_environment=tuple(
            f"{name}={value}"
            for name, value in sorted(os.environ.items())
            if name.startswith(_BUILD_VARIABLES) and name != "POCL_CACHE_DIR"
        ),
        compute_capability=_compute_capability(device),
        float_features=tuple(
            name
            for name in ("denorm", "inf_nan", "round_to_nearest")
            if device.single_fp_config & getattr(cl.device_fp_config, name.upper())
        ),
        constant_bytes=device.max_constant_buffer_size,
    )


def kernels_of(plan: Plan, programs: Sequence[cl.Program]) -> list[cl.Kernel]:
    return [_kernel(programs[each.program], each.entry_point) for each in plan.launches]


def _kernel(program: cl.Program, entry_point: str) -> cl.Kernel:
    try:
        return cl.Kernel(program, entry_point)
    except cl.LogicError as error:
        if error.code != cl.status_code.INVALID_KERNEL_NAME:
            raise
        raise DriverError(
            f"there is no kernel {entry_point}, only {program.kernel_names or 'none'}; "
            "a step names a function that is declared as KERNEL(name), or one of a wrapped file"
        ) from None


class Runtime:
    def __init__(
        self,
        device: cl.Device,
        cache: BinaryCache,
        driver_stamp: str,
        uses_batches: bool,
        queue: cl.CommandQueue | None = None,
    ) -> None:
        self._device = device
        self._context = queue.context if queue else cl.Context([device])
        self._queue = queue or cl.CommandQueue(
            self._context, properties=cl.command_queue_properties.PROFILING_ENABLE
        )
        facts = capabilities_of(device)
        versions = (facts.platform_version, facts.version, facts.driver_version, driver_stamp)
        compiler = repr((facts.platform, facts.name, versions, facts.build_environment))
        self.builder = Builder(self._context, cache, compiler, uses_batches=uses_batches)

    @cached_property
    def staging(self) -> Staging | None:
        """The quick way to run small plans, where the device allows it."""
        return Staging(self._queue)

    @cached_property
    def instruments(self) -> Instruments:
        return Instruments(self._queue, self.builder, capabilities_of(self._device))

    def build(self, plan: Plan, *, alone: bool = False) -> list[cl.Kernel]:
        """One kernel object for each launch of the plan."""
        return kernels_of(plan, [self.builder.program(p, alone=alone) for p in plan.programs])

    def answer(self, query: str) -> int:
        """To the device query of that name, less its CL_DEVICE_."""
        return int(getattr(self._device, query.lower()))

    def exceeded_limit(self, plan: Plan, kernels: list[cl.Kernel]) -> BuiltLimit | None:
        """Why the built kernels cannot be launched: their limits may be below the device's."""
        device, facts = self._device, cl.kernel_work_group_info
        for launch, kernel in zip(plan.launches, kernels, strict=True):
            size = prod(launch.local_size)
            most = kernel.get_work_group_info(facts.WORK_GROUP_SIZE, device)
            if size > most and _compute_capability(device):
                # NVIDIA's driver answers 256 even for a kernel that it compiled for more.
                required = kernel.get_work_group_info(facts.COMPILE_WORK_GROUP_SIZE, device)
                most = max(most, prod(required))
            if size > most:
                return BuiltLimit(
                    f"needs work-groups of {size}, but as built it allows {most}", most
                )
            used = kernel.get_work_group_info(facts.LOCAL_MEM_SIZE, device)
            used += sum(each.size for each in launch.arguments if isinstance(each, LocalMemory))
            room = ptx.local_limit(plan.programs[launch.program].options, device.local_mem_size)
            if used > room:
                return BuiltLimit(
                    f"needs {used} bytes of local memory as built, but the device has {room}"
                )
        return None

    @contextmanager
    def load(
        self,
        plan: Plan,
        kernels: list[cl.Kernel],
        inputs: Mapping[str, Array],
        fill_byte: int,
        filled: Collection[Role] | None = None,
    ) -> Iterator[Execution]:
        """Upload packed inputs, fill other buffers with `fill_byte`, and run the set-up.

        `filled` has the roles of those to fill, where that is not left to the device.
        """
        with ExitStack() as allocated:
            buffers = {}
            for buffer in plan.buffers:
                memory = GuardedBuffer(self._queue, buffer.tensor.stored_bytes, fill_byte)
                allocated.callback(memory.release)
                buffers[buffer.name] = memory
            yield Execution(self._queue, plan, kernels, buffers, inputs, filled)

    @contextmanager
    def load_sharing(
        self,
        plans: Sequence[Plan],
        kernels: Sequence[list[cl.Kernel]],
        inputs: Mapping[str, Array],
        shuffler: Random,
    ) -> Iterator[list[Launches]]:
        """Load plans of one case, to be timed against each other.

        Where a buffer lies changes a kernel's speed. So they have their inputs and outputs in
        common, and get their scratch in a random order.
        """

        def owner(index: int, buffer: Buffer) -> tuple[int | None, Buffer]:
            return index if buffer.role == "scratch" else None, buffer

        wanted = dict.fromkeys(owner(i, b) for i, plan in enumerate(plans) for b in plan.buffers)
        with ExitStack() as allocated:
            memory = {}
            for index, buffer in shuffler.sample(list(wanted), len(wanted)):
                made = GuardedBuffer(self._queue, buffer.tensor.stored_bytes, 0)
                allocated.callback(made.release)
                if buffer.role == "input":
                    made.write(inputs[buffer.name])
                else:
                    made.poison()
                memory[index, buffer] = made.memory
            loaded = [
                Launches(
                    self._queue, plan, own, {b.name: memory[owner(i, b)] for b in plan.buffers}
                )
                for i, (plan, own) in enumerate(zip(plans, kernels, strict=True))
            ]
            for launches in loaded:
                launches.set_up()
            yield loaded


class OclgrindRuntime(Runtime):
    """Guard zones and poison would hide from Oclgrind the very accesses that it looks for."""

    staging = None

    def __init__(
        self, device: cl.Device, cache: BinaryCache, driver_stamp: str, uses_batches: bool
    ) -> None:
        super().__init__(device, cache, driver_stamp, uses_batches)
        self._log = Path(os.environ[oclgrind.LOG_VARIABLE]).open(errors="replace")  # noqa: SIM115
        # It misses uninitialised reads in a buffer that takes the place of a released one.
        self._kept: list[BareBuffer] = []

    @contextmanager
    def load(
        self,
        plan: Plan,
        kernels: list[cl.Kernel],
        inputs: Mapping[str, Array],
        fill_byte: int,
        filled: Collection[Role] | None = None,
    ) -> Iterator[Execution]:
        queue = self._queue
        buffers = {
            b.name: BareBuffer(queue, b.tensor.stored_bytes, fill_byte) for b in plan.buffers
        }
        self._kept += buffers.values()
        yield OclgrindExecution(queue, plan, kernels, buffers, inputs, self._log.read, filled)


def open_runtime(
    device: cl.Device, cache: BinaryCache, driver_stamp: str, *, uses_batches: bool = False
) -> Runtime:
    kind = OclgrindRuntime if capabilities_of(device).is_oclgrind else Runtime
    return kind(device, cache, driver_stamp, uses_batches)
