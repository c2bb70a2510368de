"""What is to run, where, and where it is stored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...reference.op import Op
from ..cases.shards import Shard
from ..common.source_digest import source_digest
from ..common.text import counted
from ..gate.expectations import Expectations
from ..plugins.loading import plugins_digest
from ..results.facts import Facts
from ..results.run import Planned, Run
from ..workers.parent.device import Device
from .settings import Settings


def facts_of(command: str, settings: Settings, **more: Any) -> Facts:
    selector = settings.selector
    return Facts(
        clverify_version=version("clverify"),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        command=command,
        source=source_digest() + plugins_digest(settings.registry),
        plugins=settings.registry.given_plugins,
        seed=int(settings.seed),
        kernels=tuple(settings.kernels),
        selected_only=settings.selected_only,
        force=tuple(selector.force),
        deny=tuple(selector.deny),
        weights_reorder=selector.reorder_weights,
        input_reorder=selector.reorder_inputs,
        arithmetic=selector.arithmetic.names,
        tuning=str(settings.tuning.path) if settings.tuning else None,
        repeats=settings.repeats,
        max_launch_ms=settings.max_launch_ms,
        **more,
    )


def given_drivers(devices: Sequence[Device]) -> dict[str, str]:
    """A driver that is being worked on keeps its version, so its file's size and date count."""
    return {device.id: device.driver.stamp() for device in devices if device.driver.given}


@dataclass(frozen=True, kw_only=True)
class Schedule:
    # Each is to run on every device.
    cases: Sequence[Op]
    # For a shard, the cases of all the shards.
    whole_list: Sequence[Op] | None = None
    # None on a cluster, where each case runs once, on whichever is free.
    devices: Sequence[Device]
    settings: Settings
    facts: Facts
    known: Expectations | None = None
    out: Path | None = None
    overwrite: bool = False
    # The run in `out`, if this goes on with it.
    stopped: Run | None = None
    # Those that the cases came from.
    files: Sequence[Path] = ()

    def __str__(self) -> str:
        cases = counted(len(self.cases), "case")
        if not (shard := self.facts.shard):
            return cases
        return f"{cases} of {len(self.whole_list or ())}, as shard {Shard(*shard)},"

    def empty_run(self) -> Run:
        passes, own = max(1, len(self.devices)), {op.id for op in self.cases}
        return Run(
            self.out or Path("this run"),
            replace(self.facts, given_drivers=given_drivers(self.devices)),
            {device.id: device.capabilities for device in self.devices},
            {},
            [Planned(op.id, passes * (op.id in own)) for op in self.whole_list or self.cases],
            [],
            [],
        )
