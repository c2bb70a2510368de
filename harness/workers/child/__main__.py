"""A worker: loads one driver, and answers pickled requests from its parent.

Its argument is its scratch folder, which it removes if the parent was killed.
"""

import os
import pickle
import shutil
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any

from ....device.runtime.binary_cache import BinaryCache, cache_folder
from ..messages import (
    Announcement,
    BuildTogether,
    Calibrate,
    Job,
    ListDevices,
    Measure,
    OpenDevice,
    Perform,
    Raised,
    Stage,
    Yardstick,
)

# A stage that goes on is announced again this often, which renews its time limit and lets another
# worker's timing in.
_RENEWAL_SECONDS = 0.01


class _Parent:
    def __init__(self) -> None:
        # Drivers and kernels print, so the replies move off standard output.
        self._replies = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self._requests: SimpleQueue[Any] = SimpleQueue()
        self._stage: Announcement | None = None
        self._renewal = 0.0
        Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        try:
            while True:
                self._requests.put(pickle.load(sys.stdin.buffer))
        finally:
            # The parent is gone. Leave now, even from inside a hung kernel.
            shutil.rmtree(sys.argv[1], ignore_errors=True)
            os._exit(0)

    def receive(self) -> Any:
        return self._requests.get()

    def send(self, reply: object) -> None:
        self._stage = None
        pickle.dump(reply, self._replies, pickle.HIGHEST_PROTOCOL)
        self._replies.flush()

    def enter(self, stage: Announcement) -> None:
        if stage != self._stage or monotonic() > self._renewal:
            self.send(stage)
            self.receive()
            self._stage, self._renewal = stage, monotonic() + _RENEWAL_SECONDS


def _load(plugins: Sequence[Path]) -> None:
    if plugins:
        from ...plugins.loading import (
            load_plugin,  # with every kernel, which a worker otherwise never needs
        )

        for file in plugins:
            load_plugin(file)


def _serve(parent: _Parent) -> None:
    # Imported here, so that whatever loading OpenCL prints or raises is handled like the rest.
    from ....device.runtime.opencl.executor import capabilities_of, open_runtime, visible_devices
    from .check import Check
    from .measure import calibrate, measure, yardstick_us
    from .perform import perform

    runtime = None
    while True:
        match parent.receive():
            case ListDevices():
                parent.send([capabilities_of(device) for device in visible_devices()])
            case OpenDevice(index, stamp, uses_batches, plugins):
                _load(plugins)
                device, cache = visible_devices()[index], BinaryCache(cache_folder())
                runtime = open_runtime(device, cache, stamp, uses_batches=uses_batches)
                parent.send(None)
            case BuildTogether(plans) if runtime:
                runtime.builder.build_together(
                    plans, lambda: parent.enter(Announcement(Stage.BUILD))
                )
                parent.send(None)
            case Job() as job if runtime:
                parent.send(Check(job, runtime, parent.enter).outcomes())
            case Perform() as request if runtime:
                parent.send(perform(request, runtime, parent.enter))
            case Calibrate() as calibration if runtime:
                parent.send(calibrate(calibration, runtime))
            case Measure() as measurement if runtime:
                parent.send(measure(measurement, runtime))
            case Yardstick():
                parent.send(yardstick_us())


def main() -> None:
    warnings.filterwarnings("ignore", module="pyopencl")
    parent = _Parent()
    try:
        _serve(parent)
    except Exception as error:
        # The driver's state is unknown after any error, so this worker is finished.
        parent.send(Raised(f"{type(error).__name__}: {error}", isinstance(error, MemoryError)))
        os._exit(1)


if __name__ == "__main__":
    main()
