"""Lists devices under short ids, and picks the one to use."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from ...device.capabilities import Capabilities
from ...device.runtime.drivers import Driver, drivers_at, installed_drivers
from ...device.runtime.executor import Traits
from ...reference.errors import InputError, quoted, suggestion
from ..cases.language import alternatives
from ..common.errors import NotEstablishedError
from .messages import ListDevices
from .parent.device import Device
from .parent.process import WorkerLostError, WorkerProcess

_LISTING_SECONDS = 60
# A word in the platform's name, and the id it gives.
_PLATFORM_IDS = {
    "oclgrind": "oclgrind",
    "rusticl": "rusticl",
    "clover": "clover",
    "portable computing": "pocl",
    "nvidia": "nvidia",
    "intel": "intel",
    "amd": "amd",
    "apple": "apple",
    "qualcomm": "qualcomm",
}
_KINDS = ("gpu", "cpu")
_ALL = "all"


@dataclass(frozen=True)
class Inventory:
    devices: Sequence[Device]
    # Drivers that crashed or hung when asked for their devices.
    problems: Sequence[str] = ()
    drivers_without_devices: Sequence[Driver] = ()

    def require_any(self) -> None:
        if self.devices:
            return
        causes = list(self.problems)
        if vendors := os.environ.get("OCL_ICD_VENDORS"):
            causes.append(f"OCL_ICD_VENDORS={vendors} hides every other driver")
        raise NotEstablishedError(
            "no OpenCL device found" + "".join(f" ({cause})" for cause in causes) + "; install "
            "your GPU's OpenCL driver, or a CPU one: pip install '.[cpu]' in the clverify "
            "checkout (x86-64), or apt install pocl-opencl-icd"
        )

    @property
    def default(self) -> Device | None:
        """A GPU, else a CPU, and never a simulator."""
        return next((d for k in _KINDS for d in self.devices if d.capabilities.kind == k), None)

    @property
    def simulator(self) -> Device | None:
        return next((d for d in self.devices if d.traits.finds_undefined_behaviour), None)

    def listed(self, options: Sequence[str] | None, driver: Path | None) -> list[Device]:
        """Those of some lists with commas, in which `all` is every device but the simulators."""
        devices, wanted = [], wanted_device(",".join(options or ()), driver)
        for name in alternatives("--device", wanted) if wanted and wanted.strip() else [""]:
            if name == _ALL:
                self.choose(None)  # refuses to go on without a driver that failed
                devices += [d for d in self.devices if d.capabilities.kind != "simulator"]
            else:
                devices.append(self.choose(name))
        return list(dict.fromkeys(devices))

    def choose(self, wanted: str | None) -> Device:
        wanted = (wanted or "").strip().lower()
        ids = [device.id for device in self.devices]
        for device in self.devices:
            family, _, number = device.id.partition(":")
            of_kind = wanted in _KINDS and wanted == device.capabilities.kind
            if of_kind or wanted in (family, f"{family}:{number or 0}"):
                return device
        if wanted and wanted.partition(":")[0] not in (*_KINDS, *_PLATFORM_IDS.values()):
            hint = suggestion(wanted, [*ids, *_KINDS])
            raise InputError(f"unknown device {quoted(wanted)}; {hint}")
        self.require_any()
        if not wanted and self.problems:
            # Its device might have been the default, and another must not pass in its place.
            raise NotEstablishedError(
                f"{'; '.join(self.problems)}; to go on without it, use --device {' or '.join(ids)}"
            )
        if not wanted and self.default:
            return self.default
        raise NotEstablishedError(
            f"there is no {wanted or 'GPU or CPU'} device here; "
            + ("".join(f"{problem}; " for problem in self.problems))
            + f"use --device {' or '.join(ids)}"
        )


def _family(platform: str) -> str:
    name = platform.lower()
    known = next((short for word, short in _PLATFORM_IDS.items() if word in name), None)
    return known or [*re.findall("[a-z0-9]+", name), "opencl"][0]


def _list(driver: Driver, worker: WorkerProcess) -> list[tuple[Capabilities, Traits]] | str:
    try:
        found: list[tuple[Capabilities, Traits]] = worker.ask(ListDevices(), _LISTING_SECONDS)
    except WorkerLostError as lost:
        return f"the driver {driver} {lost.fault.text}"
    return found


def discover(path: Path | None = None) -> Inventory:
    """Ask each driver for its devices, in a process of its own: all, or only that at `path`."""
    if path is None:
        return _inventory(installed_drivers())
    if not (drivers := drivers_at(path)):
        raise InputError(
            f"there is no driver at {path}; name a library, or an .icd file or its folder"
        )
    if not (found := _inventory(drivers)).devices:
        silent = f"the driver {path} did not load, or has no device; check its own libraries"
        raise NotEstablishedError("; ".join(found.problems) or silent)
    return found


def _inventory(drivers: Sequence[Driver]) -> Inventory:
    with ExitStack() as stack:
        workers = [stack.enter_context(WorkerProcess(driver)) for driver in drivers]
        pool = stack.enter_context(ThreadPoolExecutor())
        for worker in workers:
            stack.callback(worker.kill)  # or Ctrl-C would wait for a hung driver
        answers = list(pool.map(_list, drivers, workers))
    # One driver may be installed under two names.
    found: dict[tuple[int, Capabilities, Traits], Driver] = {}
    for driver, answer in zip(drivers, answers, strict=True):
        if not isinstance(answer, str):
            for index, described in enumerate(answer):
                found.setdefault((index, *described), driver)
    sizes = Counter(_family(capabilities.platform) for _, capabilities, _ in found)
    seen: Counter[str] = Counter()
    devices = []
    for (index, capabilities, traits), driver in found.items():
        family = _family(capabilities.platform)
        name = f"{family}:{seen[family]}" if sizes[family] > 1 else family
        seen[family] += 1
        devices.append(Device(name, driver, index, capabilities, traits))
    return Inventory(
        devices,
        [answer for answer in answers if isinstance(answer, str)],
        [driver for driver, answer in zip(drivers, answers, strict=True) if not answer],
    )


def wanted_device(option: str | None, driver: Path | None = None) -> str | None:
    """CLVERIFY_DEVICE names one of the installed drivers' devices."""
    return option or (None if driver else os.environ.get("CLVERIFY_DEVICE"))


def chosen_device(installed: Inventory, wanted: str | None, driver: Path | None) -> Device:
    """For a command that also needs the other devices."""
    return (discover(driver) if driver else installed).choose(wanted_device(wanted, driver))


def find_device(wanted: str | None = None, driver: Path | None = None) -> Device:
    return discover(driver).choose(wanted_device(wanted, driver))


def find_devices(options: Sequence[str] | None, driver: Path | None = None) -> list[Device]:
    return discover(driver).listed(options, driver)
