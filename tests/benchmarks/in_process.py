"""Runs plans in the benchmark's own process, beside its peers."""

import pyopencl as cl

from clverify.device.runtime.binary_cache import BinaryCache, cache_folder
from clverify.device.runtime.opencl.devices import visible_devices
from clverify.device.runtime.opencl.executor import OpenClExecutor
from clverify.device.runtime.opencl.memory import DeviceMemory


class InProcess:
    def __init__(self, device):
        """The environment must name the device's driver."""
        self.context = cl.Context([visible_devices()[device.index]])
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        queue = cl.CommandQueue(self.context, properties=profiling)
        self._executor = OpenClExecutor(queue, BinaryCache(cache_folder()), device.driver.stamp())
        self._memory = DeviceMemory(queue)

    def load(self, plan, inputs, poison):
        return self._memory.load(plan, self._executor.build(plan).kernels, (inputs, poison))
