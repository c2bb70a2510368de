"""A run, as it is held in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ...device.capabilities import Capabilities
from ..cases.breakdown import Breakdown
from ..cases.shards import Shard
from ..common.source_digest import source_digest
from ..common.text import counted
from ..engine.settings import Settings
from ..plugins.loading import given_plugins, plugins_digest
from .layer_times import LayerTimes
from .probe_results import ProbeResult
from .rows import Row, Status
from .run_files.schema import LATER_FACTS
from .summary import Summary
from .timings import Calibration, Timing

Facts: TypeAlias = Mapping[str, Any]


class Planned(NamedTuple):
    case: str
    # On how many devices it is to run: none if it is another shard's.
    wanted: int
    done: int = 0


def new_facts(settings: Settings, shard: Shard | None = None, **more: object) -> Facts:
    """`more` replaces some of `LATER_FACTS`."""
    return {
        **LATER_FACTS,
        "clverify_version": version("clverify"),
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "seed": settings.seed,
        "kernels": list(settings.kernels),
        "selected_only": settings.selected_only,
        "force": list(settings.selector.force),
        "deny": list(settings.selector.deny),
        "weights_reorder": settings.selector.reorder_weights,
        "input_reorder": settings.selector.reorder_inputs,
        "tuning": settings.tuning and str(settings.tuning.path),
        "shard": shard and [shard.number, shard.count],
        "source": source_digest() + plugins_digest(),
        "plugins": given_plugins(),
        "repeats": settings.repeats,
        "max_launch_ms": settings.max_launch_ms,
        **more,
    }


@dataclass(frozen=True)
class Run:
    path: Path
    facts: Facts
    devices: Mapping[str, Capabilities]
    calibrations: Mapping[str, Calibration]
    cases: Sequence[Planned]
    rows: list[Row]
    # For each row.
    timings: Sequence[Sequence[Timing]]

    @property
    def clverify_version(self) -> str:
        return str(self.facts["clverify_version"])

    @property
    def started(self) -> str:
        return str(self.facts["started"])

    @property
    def seed(self) -> int:
        return int(self.facts["seed"])

    @property
    def shard(self) -> Shard | None:
        return Shard(*shard) if (shard := self.facts["shard"]) else None

    @property
    def is_qualification(self) -> bool:
        return bool(self.facts["stages"])

    @cached_property
    def probes(self) -> list[ProbeResult]:
        records = self.facts["probes"]
        return [ProbeResult(**each | {"status": Status(each["status"])}) for each in records]

    @property
    def layer_times(self) -> LayerTimes:
        return LayerTimes([*map(Breakdown.from_record, self.facts["networks"])], self.rows)

    @property
    def unfinished_cases(self) -> list[str]:
        """Those that were planned but not reached, because the run was stopped."""
        return [each.case for each in self.cases if each.done < each.wanted]

    def doubt(self) -> str | None:
        """Why the run establishes nothing, even if no row failed."""
        if self.unfinished_cases:
            return (
                f"this run is incomplete: {counted(len(self.unfinished_cases), 'case')} never ran"
            )
        if self.is_qualification and not self.cases:
            return None if self.probes else "no probe ran"
        kernels, plugins = (
            ((), {}) if self.shard else (self.facts["kernels"], self.facts["plugins"])
        )
        return Summary(self.rows).doubt(kernels=kernels, plugins=plugins, devices=self.devices)
