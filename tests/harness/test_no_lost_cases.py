"""Whatever ends a worker, a thread or a plugin, a run has all its rows or does not exit 0."""

import os
import re
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from benching import stored
from built_in import cases_matching
from running import COMMAND, clverify, eventually, plugin

from clverify.harness import api
from clverify.harness.engine.assessment import assess
from clverify.harness.engine.settings import Settings
from clverify.harness.engine.sweep import sweep
from clverify.harness.results.conclusion import Conclusion
from clverify.harness.results.run_files.reading import read_run

pytestmark = pytest.mark.one_driver

SIZES = ",".join(f"2x{n}" for n in range(1, 50))
SWEEP = ("sweep", f"doubling:input={SIZES}", *plugin("doubling"), "--jobs", 2, "--strict")
# Each with about how often a process reaches it in that sweep.
HOOKS = {"validate": 49, "dispatch": 49, "patterns": 40, "reference": 12, "anywhere": 4000}
ENDINGS = ("exit", "thread", "process", "stop", "close", "interrupt", "workers")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_kernel_that_exits_costs_one_row(cpu):
    # Oclgrind is hidden, so each call of dispatch is for a row.
    done = clverify(*SWEEP, "--device", cpu.id, "--out", "run.db", DOUBLING_ENDS="dispatch:20:exit")
    rows = [row for row in api.read_rows("run.db") if row.kernel]
    assert (done.returncode, Counter(row.status for row in rows)) == (1, {"pass": 48, "error": 1})
    (broken,) = (row for row in rows if row.status == "error")
    assert (broken.stage, broken.fault) == ("selection", "error")
    assert broken.message.startswith("raised SystemExit: 0 (doubling.py, line")


def drawn(seed):
    """Each hook and each ending comes up in every seven seeds."""
    hook = [*HOOKS, "anywhere", "patterns"][(seed + seed // 7) % 7]
    return f"{hook}:{Random(seed).randint(1, HOOKS[hook])}:{ENDINGS[seed % 7]}"


@pytest.mark.parametrize(
    "ending",
    [pytest.param(drawn(seed), marks=[pytest.mark.long] * (seed >= 3)) for seed in range(49)],
)
def test_a_run_has_all_its_rows_or_does_not_pass(cpu, ending):
    done = clverify(*SWEEP, "--device", cpu.id, "--out", "run.db", DOUBLING_ENDS=ending)
    assert Path("ended").exists(), "the point was never reached"
    # An ending while the devices are listed comes before the run is begun.
    if Path("run.db").exists():
        run = read_run(Path("run.db"))
        assert {row.case for row in run.rows}.isdisjoint(run.unfinished_cases)
        assert len({row.case for row in run.rows}) + len(run.unfinished_cases) == 49
        assert bool(done.returncode) or [row.status for row in run.rows] == ["pass"] * 49
        assert bool(done.returncode) == bool(assess(run).code) or not run.unfinished_cases
    else:
        assert done.returncode


def test_what_an_ending_left_undone_is_resumed(cpu):
    words = (*SWEEP, "--device", cpu.id, "--out", "run.db")
    stopped = clverify(*words, DOUBLING_ENDS="validate:45:process")
    assert (stopped.returncode, "os._exit(0)" in stopped.stderr) == (4, True)
    assert clverify(*words, "--resume").returncode == 0
    assert [row.status for row in api.read_rows("run.db")] == ["pass"] * 49


def test_a_method_that_drops_a_case_without_a_word_establishes_nothing(device, tmp_path):
    def forgetful(pools, work, settings):
        return sweep(pools, {each: cases[1:] for each, cases in work.items()}, settings)

    cases = cases_matching("reorder:input=2x8,2x9")
    run = stored(tmp_path / "run.db", forgetful, cases, device, Settings())
    assert [row.status for row in run.rows] == ["pass"]
    assert assess(run).conclusion == Conclusion(
        doubts=("this run is incomplete: 1 case never ran",)
    )


def test_a_plugin_cannot_end_the_program_that_calls_the_api(cpu):
    script = (
        f"from clverify.harness import api; api.load_plugin({plugin('doubling')[1]!r});"
        f"api.sweep('doubling:input=2x3', device='{cpu.id}')"
    )
    done = clverify("-c", script, command=[sys.executable], DOUBLING_ENDS="patterns:1:exit")
    assert done.returncode == 1
    assert re.search(r"InputError: \S*doubling.py, line \d+: SystemExit", done.stderr)


@pytest.mark.long
def test_a_signal_ends_a_sweep_whose_plugin_hangs(cpu):
    words = [*COMMAND, *map(str, SWEEP), "--device", cpu.id]
    with subprocess.Popen(words, env=os.environ | {"DOUBLING_ENDS": "dispatch:1:nothing"}) as hung:
        try:
            eventually(Path("ended").exists)
            hung.terminate()
            assert hung.wait(60) == 128 + signal.SIGTERM
        finally:
            hung.kill()
