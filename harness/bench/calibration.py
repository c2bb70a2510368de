"""Checks a device's timer, and measures its ceilings."""

from collections.abc import Sequence
from dataclasses import replace

from ...device.runtime.timing import Cache, Timer
from ...reference.data.patterns import TYPICAL
from ...reference.op import Op
from ...reference.ops.shared.dot_product import DotProduct
from ...reference.tensors.dtypes import DType
from ..cases.language import parse_case
from ..common.errors import NotEstablishedError
from ..engine.settings import Settings
from ..engine.sweep import sweep
from ..results.rows import Status
from ..results.timings import Calibration
from ..workers.discovery import Device
from ..workers.messages import Calibrate
from ..workers.parent.process import WorkerLostError, WorkerProcess
from ..workers.parent.supervisor import open_device
from .sampling import Sampler, Subject

_CALIBRATION_SECONDS = 120
# The product that shows a narrow type's ceiling is the largest that takes this long at f32's.
_PRODUCT_SECONDS = 0.02
_PRODUCT_SIDES = (4096, 2048, 1024, 512, 256)


def calibrated(
    device: Device, cases: Sequence[Op], settings: Settings, timer: Timer
) -> Calibration:
    with WorkerProcess(device.driver) as worker:
        open_device(worker, device, uses_batches=False)
        try:
            found: Calibration = worker.ask(Calibrate(timer), _CALIBRATION_SECONDS)
        except WorkerLostError as error:
            ending = " ".join(str(error).split())
            raise NotEstablishedError(f"measuring the ceilings of {device} {ending}") from None
    narrow = {op.dtype for op in cases if isinstance(op, DotProduct)} - {DType.F32}
    rates = {"f32": found.gflop_per_s["f32"]}
    plain = Settings(
        jobs=1,
        memory=settings.memory,
        batch_builds=False,
        timed=False,
        max_launch_ms=settings.max_launch_ms,
        launch_log=settings.launch_log,
        health=settings.health,
        deadline=settings.deadline,
    )
    for dtype in sorted(narrow):
        rates[dtype.value] = max(rates["f32"], _product_rate(dtype, device, plain, found))
    return replace(found, gflop_per_s=rates)


def _product_rate(dtype: DType, device: Device, settings: Settings, found: Calibration) -> float:
    """Matrix units and integer dot products can outrun multiply-adds, so a kernel is timed."""
    affordable = found.gflop_per_s["f32"] * 1e9 * _PRODUCT_SECONDS
    side = next((n for n in _PRODUCT_SIDES if 2 * n**3 <= affordable), _PRODUCT_SIDES[-1])
    op = parse_case(f"fully_connected:input={side}x{side}:outputs={side}:dtype={dtype}")
    brief = replace(settings, selected_only=True, patterns=(TYPICAL,), repeats=0)
    (result,) = sweep([op], device, brief)
    right = [row.status in (Status.PASS, Status.INCONCLUSIVE) for row in result.rows]
    subjects = [Subject(op, plan, {}) for plan in result.plans if all(right)]
    Sampler(device, settings, found.timer, Cache.WARM).time_in_a_fresh_process(subjects)
    times = [min(timing.samples_us) for subject in subjects for timing in subject.timings]
    return op.flops / min(times) / 1000 if times else 0
