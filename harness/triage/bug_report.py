"""Writes the evidence on a failure as a folder that a vendor can act on."""

import platform
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from textwrap import fill
from typing import Any, NamedTuple

from ...device.runtime.agent.sources import OPENCL_LIBRARY
from ...device.runtime.faults import Stage
from ...reference.tensors.tensor import shape_text
from ..common.columns import Table
from ..common.files import replace_text
from ..common.markup import block, code, table
from ..common.npz import write_tensors
from ..results.bug_reports import REPORT
from ..results.statuses import Status
from ..verdict.experiment import Allowed
from ..workers.parent.device import Device
from .c_program import DATA_FOLDER, PROGRAM, build_line, write_program
from .evidence import Evidence, Trial
from .privacy import anonymous, without_address
from .running_programs import ProgramRun, run_program

_KERNEL, _DATA, _LOG = "kernel.cl", "data.npz", "build.log"
FILES = (
    REPORT,
    PROGRAM,
    _KERNEL,
    _DATA,
    _LOG,
    DATA_FOLDER,
    *(each.name for each in OPENCL_LIBRARY),
)
_MOST_CELL_CHARACTERS = 160
_MOST_QUOTED_CHARACTERS = 2000


class Filed(NamedTuple):
    conclusion: str
    program: ProgramRun

    @property
    def confirmation(self) -> str:
        if self.program.exit_code is None:
            return f"{PROGRAM} was not tried: {self.program.output.splitlines()[0]}"
        shown = "shows" if self.program.shows_fault else "does NOT show"
        ending = self.program.output.rpartition("\n")[2]
        return f"{PROGRAM} {shown} the fault (exit {self.program.exit_code}; {ending})"


def file_report(
    evidence: Evidence, folder: Path, last_good: str | None = None, *, may_launch: bool = True
) -> Filed:
    experiment, device = evidence.experiment, evidence.device
    folder.mkdir(parents=True, exist_ok=True)
    for stale in (folder / DATA_FOLDER).glob("*_*.bin"):
        stale.unlink()
    finds_more = device.traits.finds_undefined_behaviour
    simulator = device.driver.checking_environment(Path(), experiment.plan) if finds_more else None
    write_program(experiment, device, evidence.title, evidence.seconds, folder, simulator)
    sources = (program.source for program in experiment.plan.programs)
    replace_text(folder / _KERNEL, "\n/* ---- The next program ---- */\n".join(sources))
    # A build that failed or died has its log in the failure.
    is_of_build = evidence.failure.result.stage is Stage.BUILD
    log = evidence.failure.message if is_of_build else evidence.build_log
    replace_text(folder / _LOG, anonymous(log or "(empty)") + "\n")
    arrays: dict[str, Any] = dict(experiment.inputs)
    for name, rule in experiment.allowed.items():
        if isinstance(rule, Allowed):
            arrays |= {f"{name}_lowest": rule.low, f"{name}_highest": rule.high}
    write_tensors(folder / _DATA, arrays, compressed=True)
    program = ProgramRun(None, "the device is out of reach, or could be taken down again")
    if may_launch:
        seconds = evidence.seconds * (len(experiment.plan.programs) + 3)
        program = run_program(folder, device, seconds)
    output = anonymous(without_address(program.output, device.driver.remote))
    filed = Filed(evidence.conclusion(), program._replace(output=output))
    replace_text(folder / REPORT, "\n\n".join(_parts(evidence, filed, last_good)) + "\n")
    return filed


def trials(evidence: Evidence) -> Table:
    def line(what: str, trial: Trial | None) -> list[str]:
        if not trial:
            return [what, "not tried"]
        detail = "" if trial.passed else anonymous(trial.message).partition("\n")[0]
        return [what, f"{trial.status}: {detail[:_MOST_CELL_CHARACTERS]}".rstrip(": ")]

    lines = [
        line("with -cl-opt-disable", evidence.unoptimised),
        *(line(f"the kernel {each.name}", each) for each in evidence.other_kernels),
        *(line(f"on {each.name}", each) for each in evidence.other_drivers),
        line("under Oclgrind", evidence.simulated),
    ]
    return Table(("tried", "result"), lines, ())


def _system(evidence: Evidence, last_good: str | None) -> Table:
    device, remote = evidence.device.capabilities, evidence.device.driver.remote
    here = f"{platform.system()} {platform.release()}, {platform.machine()}"
    facts = {
        "device": f"{device.name} ({device.vendor}, {device.compute_units} compute units)",
        "driver": device.driver_version,
        "OpenCL": f"{device.version}, {device.profile}",
        "platform": f"{device.platform}, {device.platform_version}",
        "system": remote.system if remote else here,
        "build variables": anonymous(" ".join(device.build_environment)) or "none",
        "last good driver": last_good or "not known",
        "found by": f"clverify {version('clverify')}",
    }
    return Table(("what", "is"), [list(fact) for fact in facts.items()], ())


def _launches(evidence: Evidence) -> Table:
    plan = evidence.experiment.plan
    lines = [
        [
            launch.entry_point,
            shape_text(launch.global_size),
            shape_text(launch.local_size),
            " ".join(plan.programs[launch.program].options),
        ]
        for launch in sorted(plan.launches, key=lambda launch: not launch.setup)
    ]
    return Table(("kernel", "global size", "local size", "build options"), lines, ())


def _bounds(evidence: Evidence) -> str:
    if evidence.simulated and evidence.simulated.shows_undefined_behaviour:
        return f"Oclgrind reports:\n\n{block(anonymous(evidence.simulated.message))}"
    if evidence.experiment.fenced:
        return (
            "The C program puts each buffer beside a page that cannot be read, which needs a CPU."
        )
    if evidence.simulated and evidence.simulated.status in (Status.PASS, Status.FAIL):
        return "Oclgrind finds no access out of bounds, no race and no uninitialised value."
    return (
        "Oclgrind gave no verdict, so only guard zones around each buffer check for stray writes."
    )


def _building(device: Device) -> Iterator[str]:
    given, line = device.driver.given, build_line(device)
    if device.driver.remote:
        yield block(f"{line} && ./a.out" + (' "" DRIVER' if given else ""))
        yield (
            "Build it with the device's own compiler, which for Android is the NDK's, and run it "
            "there." + (" DRIVER is the path of the driver's library." if given else "")
        )
    elif given:
        yield block(f"{line} && OCL_ICD_VENDORS=FOLDER/ ./a.out")
        yield "The driver was not installed. FOLDER holds an `.icd` file with its library's path."
    else:
        yield block(f"{line} && ./a.out")


def _parts(evidence: Evidence, filed: Filed, last_good: str | None) -> Iterator[str]:
    yield f"# {code(evidence.subject)} {evidence.failure.symptom}"
    yield from table(_system(evidence, last_good), plain=[0])
    yield "## What happens"
    yield block(anonymous("\n".join([evidence.failure.message, "", *evidence.background])))
    yield "## To reproduce"
    yield from _building(evidence.device)
    if evidence.device.traits.finds_undefined_behaviour:
        yield "It needs Oclgrind: run `oclgrind ./a.out`, or name its library in `OCL_ICD_VENDORS`."
    yield f"It exits 1 on the fault, and 0 on a good driver. Here, {code(filed.confirmation)}."
    if filed.program.exit_code is not None:
        yield block(filed.program.output)
    yield from table(_launches(evidence))
    if (
        len(source := evidence.experiment.plan.programs[-1].source.strip())
        <= _MOST_QUOTED_CHARACTERS
    ):
        yield block(source)
    yield (
        f"`{PROGRAM}` holds the kernel, and its data unless that is in `{DATA_FOLDER}/`. They are "
        f"also in `{_KERNEL}` and `{_DATA}`, and the build log is `{_LOG}`. With clverify:"
    )
    yield block(anonymous(without_address(evidence.replay, evidence.device.driver.remote)))
    yield "## What it points to"
    yield block(fill(f"It points to {filed.conclusion}", 100))
    yield from table(trials(evidence))
    if evidence.failure.result.stage is not Stage.BUILD:
        yield _bounds(evidence)
