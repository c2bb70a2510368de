"""Runs made up in memory, for tests of what is done with a run."""

from dataclasses import replace
from pathlib import Path

from recorded import H200, RECORDED

from clverify.harness.engine.schedule import facts_of
from clverify.harness.engine.settings import Settings
from clverify.harness.results.rows import Row
from clverify.harness.results.run import Planned, Run
from clverify.harness.results.run_files.writing import write_run_file
from clverify.harness.results.statuses import Status
from clverify.harness.results.timings import Timing

CPU, GPU = RECORDED["intel_cpu"], H200
CASE = "softmax:input=3x33"


def row(kernel="softmax_ref", status="pass", case=CASE, **fields):
    usual = {
        "op": case.partition(":")[0],
        "dtype": "f32",
        "layout": "bf",
        "selected": False,
        "message": "" if status == "pass" else f"it was {status}",
        "error_ratio": None,
        "time_us": 100.0 if status == "pass" else None,
        "device": "intel",
        "patterns": (),
        "samples_us": (),
        "plan": f"plan of {kernel}",
        "replay": None,
    }
    return Row(case=case, kernel=kernel, status=Status(status), **usual | fields)


def timings(medians, replayed=None, digest="old", **fields):
    """One for each process."""
    return [
        Timing(
            samples_us=(time,) * 3,
            replays_us={digest: (replayed[process],) * 3} if replayed else {},
            **fields,
        )
        for process, time in enumerate(medians)
    ]


def run(*rows, devices=None, cases=None, timed=None, **facts):
    cases = cases or [Planned(case, 1, 1) for case in dict.fromkeys(each.case for each in rows)]
    return Run(
        Path("made.db"),
        replace(facts_of("sweep", Settings()), **facts),
        devices or {"intel": CPU},
        {},
        cases,
        list(rows),
        timed or [()] * len(rows),
    )


def saved(made, path):
    write_run_file(replace(made, path=path))
    return path
