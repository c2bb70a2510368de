"""What `sweep` and `bench` do with results: store them, show them and count them."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ..case_check import CaseResult
from ..devices import Device
from ..gate.expectations import Expectations
from ..runs.run import Facts, Planned
from ..runs.writing import create_run, require_vacant
from ..settings import Settings
from ..summary import Summary
from .case_options import Share
from .options import conclude, note, require_writable
from .progress import sweep_progress

OutOption = Annotated[Path | None, typer.Option(metavar="RUN", help="Store the run here.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Let --out replace a file.")]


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
    tuned_cases: int = 0

    def __post_init__(self) -> None:
        self.summary = Summary(several_devices=len(self.devices) != 1)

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
        try:
            with ExitStack() as stack:
                run = out and stack.enter_context(
                    create_run(out, facts, planned, devices, overwrite=overwrite)
                )
                progress = sweep_progress(passes * len(own), with_devices=len(self.devices) != 1)
                show = stack.enter_context(progress)
                for result in map(self._marked, stack.enter_context(closing(results))):
                    if run:
                        run.add(result)
                    for row in result.rows:
                        self.summary.add(row)
                    self.tuned_cases += result.tuned
                    show(result)
        except KeyboardInterrupt:
            note(f"stopped after {self.summary}" + f"; {out} holds these rows" * bool(out and kept))
            raise

    def conclude(self, settings: Settings, *, strict: bool) -> None:
        # A kernel that one shard never runs may run in another.
        kernels = () if self.share.shard else settings.kernels
        conclude(self.summary, strict=strict, kernels=kernels, devices=[d.id for d in self.devices])

    def _marked(self, result: CaseResult) -> CaseResult:
        if not self.known:
            return result
        return result.with_rows(partial(self.known.marked, device=result.device.capabilities))
