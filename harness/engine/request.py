"""What a command or a caller asks for, and the schedule that this comes to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...device.runtime.timing import Cache, Timer
from ...reference.errors import InputError
from ...reference.op import Op
from ..cases.overrides import Overrides
from ..cases.shards import Shard
from ..cases.sources import CaseList, gather
from ..common.text import counted
from ..gate.expectations import Expectations, known_failures_of
from ..results.facts import Facts
from ..results.run import Run
from ..results.run_files.paths import require_run_path, require_vacant
from ..results.run_files.reading import is_database
from ..workers.discovery import find_devices
from .listener import Listener
from .resuming import require_same_cases, require_same_devices, settings_of, stopped_run
from .schedule import Schedule, facts_of
from .settings import Settings


@dataclass(frozen=True, kw_only=True)
class Request:
    command: str = "sweep"
    settings: Settings
    sources: Sequence[str | Path] = ()
    overrides: Overrides = field(default_factory=Overrides)
    shard: Shard | None = None
    # Ids, or lists of them with commas.
    devices: Sequence[str] = ()
    driver: Path | None = None
    # Then the devices are known only as results come in.
    on_cluster: bool = False
    known: Expectations | None = None
    strict: bool = False
    cache: Cache | None = None
    timer: Timer | None = None
    out: Path | None = None
    overwrite: bool = False
    resume: bool = False
    # Files that `out` must not replace, beside the sources and the tuning file.
    reading: Sequence[Path | None] = ()

    @property
    def facts(self) -> Facts:
        return facts_of(
            self.command,
            self.settings,
            shard=self.shard and (self.shard.number, self.shard.count),
            known=tuple(self.known.entries) if self.known else (),
            strict=self.strict,
            cache=self.cache,
            timer=self.timer,
        )

    @property
    def goes_on(self) -> bool:
        """Whether there is a stopped run, from which the rest will come."""
        return self.resume and self.out is not None and is_database(self.out)


def _stopped(request: Request) -> Run | None:
    if not request.resume:
        return None
    if not request.out or request.overwrite:
        raise InputError("--resume goes on with a stored run; give --out RUN, and no --overwrite")
    return stopped_run(request.out, request.facts)


def _continuing(request: Request, stopped: Run | None) -> Request:
    if not stopped:
        return request
    return replace(
        request,
        settings=settings_of(stopped, request.settings),
        sources=request.sources or [each.case for each in stopped.cases],
        shard=stopped.shard,
        devices=request.devices or list(stopped.devices),
        known=known_failures_of(stopped, request.settings.registry),
        strict=request.strict or stopped.facts.strict,
        cache=stopped.facts.cache,
        timer=stopped.facts.timer,
    )


def _listed(request: Request, listener: Listener) -> tuple[CaseList, Sequence[Op]]:
    registry, shard = request.settings.registry, request.shard
    usual = "plugins" if any(registry.given_plugins.values()) else "smoke"
    listed = gather(request.sources or [usual], request.overrides, registry)
    for text in listed.notes:
        listener.note(text)
    if not (own := shard.of(listed.cases) if shard else listed.cases):
        listener.note(f"shard {shard} of {counted(len(listed.cases), 'case')} is empty")
    return listed, own


def cases_of(request: Request, listener: Listener) -> CaseList:
    """Those that it would run. This needs no device."""
    listed, own = _listed(_continuing(request, _stopped(request)), listener)
    return replace(listed, cases=list(own))


def scheduled(request: Request, listener: Listener) -> Schedule:
    """Whatever is wrong with the request is refused here, before any file is touched."""
    stopped = _stopped(request)
    if request.resume and not stopped:
        listener.note(f"{request.out} holds no run yet, so this one starts from the beginning")
    request = _continuing(request, stopped)
    settings, (listed, own) = request.settings, _listed(request, listener)
    if out := request.out:
        tuning = settings.tuning.path if settings.tuning else None
        require_run_path(out, [*listed.files, tuning, *request.reading])
        if not request.overwrite and not stopped:
            require_vacant(out)
    devices = [] if request.on_cluster else find_devices(request.devices, request.driver)
    if stopped:
        require_same_cases(stopped, listed.cases)
        require_same_devices(stopped, devices)
        lacking = counted(len(stopped.unfinished_cases), "case")
        listener.note(f"resuming {out}, with its seed {stopped.facts.seed}; it lacks {lacking}")
    return Schedule(
        cases=own,
        whole_list=listed.cases if request.shard else None,
        devices=devices,
        settings=settings,
        facts=replace(request.facts, networks=tuple(listed.breakdowns)),
        known=request.known,
        out=out,
        overwrite=request.overwrite,
        stopped=stopped,
        files=listed.files,
    )
