"""Sweeps on several devices of one machine."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace

from ...reference.op import Op
from ..common.host import default_memory
from ..workers.discovery import Device
from ..workers.parent.profile import Profile
from ..workers.parent.work_queue import results_of
from .checking import CaseResult
from .settings import Settings
from .sweep import default_jobs, sweep, sweep_queue


def sweep_devices(
    cases: Mapping[Device, Sequence[Op]], settings: Settings, profile: Profile
) -> Generator[CaseResult, None, None]:
    """Each device on its cases.

    GPUs work at the same time, and share the workers and the memory. Any other device has the
    machine to itself, since all work on the host would show in its times.
    """
    if gpus := [device for device in cases if device.capabilities.kind == "gpu"]:
        share = replace(
            settings,
            jobs=max(1, (settings.jobs or default_jobs(len(gpus))) // len(gpus)),
            memory=(settings.memory or default_memory()) // len(gpus),
        )
        yield from results_of([sweep_queue(cases[gpu], gpu, share, profile) for gpu in gpus])
    for device, own in cases.items():
        if device not in gpus:
            yield from sweep(own, device, settings, profile)
