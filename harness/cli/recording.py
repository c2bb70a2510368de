"""What `sweep` and `bench` do with results: store them, show them and count them."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ..common.errors import DeviceLostError
from ..engine.checking import CaseResult
from ..engine.resuming import finished_rows, missing_cases
from ..engine.settings import Settings
from ..gate.expectations import Expectations
from ..results.findings import finding_lines, findings_of
from ..results.layer_times import LayerTimes
from ..results.rows import FAILURES, Row
from ..results.run import Facts, Planned, Run
from ..results.run_files.writing import create_run, reopen_run, require_vacant
from ..results.summary import Summary
from ..workers.discovery import Device
from .options.cases import Share
from .options.common import conclude, note, require_writable
from .progress import sweep_progress

OutOption = Annotated[Path | None, typer.Option(metavar="RUN", help="Store the run here.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Let --out replace a file.")]


ResumeOption = Annotated[
    bool, typer.Option("--resume", help="Run only what a stopped run in --out still lacks.")
]


def require_run_path(out: Path, reading: Iterable[Path | None], *, overwrite: bool) -> None:
    require_writable(out, "--out", reading=filter(None, reading), may_replace_run=True)
    if not overwrite:
        require_vacant(out)


@dataclass
class Recording:
    share: Share
    # Empty on a cluster, where they are known only as results come in.
    devices: Sequence[Device]
    known: Expectations | None
    # The run that this one goes on with.
    stopped: Run | None = None
    tuned_cases: int = 0
    device_lost: DeviceLostError | None = None

    def __post_init__(self) -> None:
        self.summary = Summary(several_devices=len(self.devices) != 1)
        self._failures: list[Row] = []
        self._layers = (
            self.stopped.layer_times if self.stopped else LayerTimes(self.share.breakdowns)
        )
        self._count(finished_rows(self.stopped) if self.stopped else ())

    def _count(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self.summary.add(row)
            self._layers.add(row)
            if row.status in FAILURES:
                self._failures.append(row)

    def remarks(self) -> Iterator[str]:
        """What follows the rows' failures, which were shown as they came unless before a stop."""
        yield from self._layers.lines()
        yield from self.summary.remarks()
        yield from finding_lines(findings_of(self._failures), with_examples=bool(self.stopped))

    def take(
        self,
        results: Generator[CaseResult, None, None],
        facts: Facts,
        out: Path | None,
        *,
        overwrite: bool,
        kept: bool = True,
    ) -> None:
        """`kept` says whether `out` outlasts the command."""
        passes, own = max(1, len(self.devices)), {op.id for op in self.share.cases}
        planned = [Planned(op.id, passes * (op.id in own)) for op in self.share.listed]
        devices = [(device.id, device.capabilities) for device in self.devices]
        facts = {**facts, "known": self.known.entries if self.known else []}
        facts["networks"] = list(map(vars, self.share.breakdowns))
        total, run = passes * len(own), None
        try:
            with ExitStack() as stack:
                if self.stopped:
                    total = sum(map(len, missing_cases(self.stopped).values()))
                    run = stack.enter_context(reopen_run(self.stopped))
                elif out:
                    run = stack.enter_context(
                        create_run(out, facts, planned, devices, overwrite=overwrite)
                    )
                progress = sweep_progress(total, with_devices=len(self.devices) != 1)
                show = stack.enter_context(progress)
                for result in map(self._marked, stack.enter_context(closing(results))):
                    if run:
                        run.add(result)
                    self._count(result.rows)
                    self.tuned_cases += result.tuned
                    show(result)
        except DeviceLostError as error:
            self.device_lost = error
        except KeyboardInterrupt:
            note(f"stopped after {self.summary}" + f"; {out} holds these rows" * bool(out and kept))
            raise

    def conclude(self, settings: Settings, *, strict: bool) -> None:
        if self.device_lost and not self.summary.failed:
            raise self.device_lost
        if self.device_lost:
            note(f"stopped, since {self.device_lost}")
        conclude(
            self.summary,
            strict=strict,
            kernels=settings.kernels,
            devices=[device.id for device in self.devices],
            is_shard=bool(self.share.shard),
        )

    def _marked(self, result: CaseResult) -> CaseResult:
        if not self.known:
            return result
        return result.with_rows(partial(self.known.marked, device=result.device.capabilities))
