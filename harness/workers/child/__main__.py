"""A worker: loads one driver, and answers pickled requests from its parent.

Its argument is its scratch folder, which it removes if the parent was killed. The first message is
the driver. Each later one comes with the seconds that the parent allows for it.
"""

import os
import pickle
import shutil
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any

from ....device.runtime.binary_cache import BinaryCache, cache_folder
from ....device.runtime.drivers import Driver
from ....device.runtime.executor import DriverError, Executor, FaultError
from ....device.runtime.faults import Fault, FaultKind, Stage
from ..messages import (
    Announcement,
    BuildTogether,
    Calibrate,
    CheckTimer,
    Compute,
    Gauge,
    Job,
    ListDevices,
    Measure,
    OpenDevice,
    Perform,
    Raised,
    Yardstick,
)

# A stage that goes on is announced again this often, which renews its time limit and lets another
# worker's timing in.
_RENEWAL_SECONDS = 0.01
_MOST_CHARACTERS = 8000
_SLIPS = (ArithmeticError, AssertionError, AttributeError, LookupError, NameError, TypeError)


class _Parent:
    def __init__(self) -> None:
        # Drivers and kernels print, so the replies move off standard output.
        self._replies = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self._requests: SimpleQueue[Any] = SimpleQueue()
        self._stage: Announcement | None = None
        self._renewal = 0.0
        self.on_time_limit: Callable[[float], None] = lambda _: None
        self.driver: Driver = pickle.load(sys.stdin.buffer)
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
        request, seconds = self._requests.get()
        self.on_time_limit(seconds)
        return request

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
        # With every kernel, which a worker otherwise never needs.
        from ...plugins.loaded import add_plugin

        for file in plugins:
            add_plugin(file)


def _serve(parent: _Parent) -> None:
    # Imported here, so that whatever loading OpenCL prints or raises is handled like the rest.
    from ....device.runtime.opening import loaded

    driver = loaded(parent.driver)
    parent.on_time_limit = driver.limit_time
    while not isinstance(opening := parent.receive(), OpenDevice):
        parent.send(driver.listing() if isinstance(opening, ListDevices) else driver.machine)
    _load(opening.plugins)
    cache, stamp = BinaryCache(cache_folder()), opening.driver_stamp
    executor = driver.executor(opening.index, cache, stamp, uses_batches=opening.uses_batches)
    _work(parent, executor, driver.machine.boot if driver.machine else "")


def _work(parent: _Parent, executor: Executor, boot: str) -> None:
    # Most workers only list a driver's devices, and need none of these.
    from .check import Check
    from .measure import calibrate, check_timer, gauge, measure, yardstick_us
    from .perform import perform

    parent.send(boot)
    while True:
        match parent.receive():
            case BuildTogether(plans):
                executor.build_together(plans, lambda: parent.enter(Announcement(Stage.BUILD)))
                parent.send(None)
            case Job() as job:
                parent.send(Check(job, executor, parent.enter).outcomes())
            case Perform() as request:
                parent.send(perform(request, executor, parent.enter))
            case Compute(function):
                parent.send(function())
            case CheckTimer() as check:
                parent.send(check_timer(check, executor, parent.enter))
            case Calibrate() as calibration:
                parent.send(calibrate(calibration, executor, parent.enter))
            case Measure() as measurement:
                parent.send(measure(measurement, executor, parent.enter))
            case Gauge() as look:
                parent.send(gauge(look, executor, parent.enter))
            case Yardstick():
                parent.send(yardstick_us())


def _fault(error: BaseException) -> Fault:
    if isinstance(error, FaultError):
        return error.fault
    kind = FaultKind.OUT_OF_MEMORY if isinstance(error, MemoryError) else FaultKind.ERROR
    text, log = (error.text, error.log) if isinstance(error, DriverError) else (str(error), "")
    text = f"failed: {type(error).__name__}: {text}"
    return Fault(kind, text[:_MOST_CHARACTERS], log=log[:_MOST_CHARACTERS])


def _own_bug(error: BaseException) -> str:
    """The traceback of a slip in clverify's own code, which must not be blamed on a kernel.

    What a plugin's op gave may have caused one, and so may the arguments that reach pyopencl.
    """
    frames = traceback.walk_tb(error.__traceback__)
    modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
    packages = {each.partition(".")[0] for each in modules} - sys.stdlib_module_names
    is_own = (
        isinstance(error, _SLIPS)
        and packages <= {"__main__", "clverify", "numpy", "scipy"}
        and not modules[-1].startswith("clverify.device.runtime.local")
        and "clverify.harness.plugins.loaded" not in sys.modules
    )
    return "".join(traceback.format_exception(error)) if is_own else ""


def main() -> None:
    warnings.filterwarnings("ignore", module="pyopencl")
    parent = _Parent()
    try:
        _serve(parent)
    except BaseException as error:
        # The driver's state is unknown after any error, so this worker is finished.
        parent.send(Raised(_fault(error), _own_bug(error)))
        os._exit(1)


if __name__ == "__main__":
    main()
