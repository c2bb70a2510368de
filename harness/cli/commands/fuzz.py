from pathlib import Path
from time import monotonic
from typing import Annotated

import typer

from ....reference.errors import InputError, choose, errors_at, quoted
from ...cases.fuzzed import RANDOM, REWRITE, Fuzzed
from ...cases.language import MAX_CASES
from ...cases.shards import Shard
from ...engine.assessment import assess
from ...engine.engine import started
from ...engine.request import Request
from ...engine.settings import MAX_SEED
from ...evaluator.evaluation import evaluated
from ...evaluator.specimen import Specimen
from ...fuzz.campaign import USUAL_SECONDS, Campaign, campaign_schedule
from ...reports.html import write_page
from ...reports.of_fuzzing import campaign_lines
from ...results.bug_reports import FOLDER
from ...results.run_files.paths import require_run_folder
from ...results.run_files.reading import RUN_FILE
from ...workers.discovery import discover, wanted_device
from ..options.cases import ShardOption
from ..options.cluster import SchedulerOption, placed, require_cluster
from ..options.common import PluginOption, ResumeOption, StrictOption
from ..options.gate import ExpectOption, expectations_of
from ..options.reports import destination
from ..options.running import JobsOption, OneDevice, Running, TimeoutOption, budget_seconds
from ..terminal import QUIET_TERMINAL, exit_with

_PAGE = "report.html"


def fuzz_command(
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Write the run and its findings here.")],
    kernels: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KERNEL]...", help="Run only these: ids of cases, or findings' kernel.cl."
        ),
    ] = None,
    where: OneDevice,
    budget: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help=f"Such as 90, 10m or 2h. [default: {USUAL_SECONDS // 60}m]"
        ),
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(min=1, max=MAX_CASES, metavar="N", help="Run so many, however long it takes."),
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=MAX_SEED, metavar="N", help="Seed of the kernels.")
    ] = 0,
    only: Annotated[
        str | None, typer.Option(metavar="KIND", help=f"Draw one kind: {RANDOM} or {REWRITE}.")
    ] = None,
    plugins: PluginOption = None,
    shard: ShardOption = None,
    scheduler: SchedulerOption = None,
    expect: ExpectOption = None,
    strict: StrictOption = False,
    resume: ResumeOption = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier run in --out.")
    ] = False,
    jobs: JobsOption = None,
    timeout: TimeoutOption = None,
) -> None:
    """Each failure is confirmed, cut down to a few lines, and given a C program that shows it."""
    start, named = monotonic(), list(dict.fromkeys(map(_case, kernels or ())))
    given = {"KERNEL": named, "--count": count, "--budget": budget}
    if len(both := [name for name, value in given.items() if value]) > 1:
        raise InputError(f"{both[0]} and {both[1]} both say how much to run; use one of them")
    if scheduler is not None:
        local = {"--resume": resume, "--driver": where.driver, "--remote": where.remote is not None}
        require_cluster(local | {"--plugin": plugins, "a budget; use --count": not count})
    request = Request(
        command="fuzz",
        settings=Running(seed=seed, timeout=timeout).settings(jobs=jobs),
        devices=[where.device] if where.device else (),
        site=where.site,
        on_cluster=scheduler is not None,
        shard=None if shard is None else Shard.parse(shard),
        known=expectations_of(expect),
        strict=strict,
        budget=budget_seconds(budget),
        out=out / RUN_FILE,
        overwrite=overwrite,
        resume=resume,
    )
    require_run_folder(out / RUN_FILE, (_PAGE, FOLDER), resume=resume, overwrite=overwrite)
    _require_kept(named, out)
    installed, kind = discover(), only and choose(only.strip().lower(), (RANDOM, REWRITE), "kind")
    schedule = campaign_schedule(request, installed, named, count, kind or None)
    with started(schedule, QUIET_TERMINAL) as engine:
        campaign = Campaign(engine)
        place = ", ".join(map(str, schedule.devices)) or scheduler
        QUIET_TERMINAL.say(
            f"Fuzzing {place}" + f", with the seed {engine.facts.seed}" * (not named)
        )
        if engine.facts.seconds_left:
            campaign.run_budget()
        elif schedule.cases:
            with placed(
                campaign.search, scheduler, wanted_device(where.device), schedule.cases
            ) as method:
                campaign.run_planned(method)
        campaign.file_reports(installed)
    assessment = assess(engine.run)
    with destination(out / _PAGE) as file:
        write_page(assessment, file)
    print(*campaign_lines(assessment), sep="\n")
    QUIET_TERMINAL.say(f"wrote {out / _PAGE}, in {monotonic() - start:.0f} s")
    exit_with(assessment.conclusion, assessment.run)


def _case(text: str) -> Fuzzed:
    if not (case := Fuzzed.named(text)):
        if text.strip().lower().startswith(f"{Fuzzed.name}:"):
            raise InputError(f"{quoted(text)} is not like fuzz:seed=1:{RANDOM}=20")
        path = Path(text)
        case = Fuzzed(file=path / "kernel.cl" if path.is_dir() else path)
    if case.file:
        specimen = Specimen.read(case.file)
        with errors_at(f"{case.file} has no single right result that is known here: "):
            evaluated(specimen)
    return case


def _require_kept(named: list[Fuzzed], out: Path) -> None:
    for file in filter(None, (case.file for case in named)):
        if file.resolve().is_relative_to((out / FOLDER).resolve()):
            raise InputError(
                f"--out would replace {file}, which is being read; name another folder"
            )
