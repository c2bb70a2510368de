"""Fuzzing on the one engine: shards, budgets, losses, agents, clusters and qualifications."""

import json
import os
from contextlib import closing
from itertools import islice
from math import inf
from time import monotonic

import pytest
from built_in import parse_case
from clusters import Cluster
from fuzzing import KERNEL, PLANTED, saved
from remotes import exec_address, needs_agent
from running import NO_DRIVER, clverify, needs_compiler, rebuilt
from typer.testing import CliRunner

from clverify.harness.api import read_rows
from clverify.harness.cases.fuzzed import RANDOM, Fuzzed
from clverify.harness.cli.app import app
from clverify.harness.engine.assessment import assess
from clverify.harness.engine.engine import Engine
from clverify.harness.engine.pools import Pools
from clverify.harness.engine.settings import Settings
from clverify.harness.fuzz import searching
from clverify.harness.fuzz.batches import Batch
from clverify.harness.fuzz.drawing import drawn_cases
from clverify.harness.fuzz.searching import Search
from clverify.harness.fuzz.steering import Steering
from clverify.harness.qualify import qualification, scheduling
from clverify.harness.remote.building import built_agent
from clverify.harness.results.run_files.reading import read_run
from clverify.harness.workers.parent import health
from clverify.harness.workers.parent.launch_log import LaunchLog
from clverify.harness.workers.parent.supervisor import Supervisor

pytestmark = pytest.mark.one_driver
QUICK = ("--only", RANDOM, "--seed", 5, "--jobs", 1)
# A driver with a fault of its own would make these tests long.
NOT_OPTIMISED = {"PYOPENCL_BUILD_OPTIONS": "-cl-opt-disable"}


def verdicts(folder):
    return sorted((row.case, row.status) for row in read_rows(folder / "run.db"))


def passes(count):
    return sorted((case.id, "pass") for case in islice(drawn_cases(5, RANDOM), count))


@pytest.mark.long
def test_shards_merge_into_the_whole(cpu, tmp_path):
    for number in (1, 2):
        words = ("--count", 20, "--shard", f"{number}/2", "--out", tmp_path / str(number))
        assert clverify("fuzz", *QUICK, *words, **NOT_OPTIMISED).returncode == 0
    parts = (tmp_path / f"{number}/run.db" for number in (1, 2))
    assert clverify("merge", *parts, "--out", tmp_path / "run.db").returncode == 0
    assert verdicts(tmp_path) == passes(20)


@pytest.mark.long
def test_a_budget_that_was_cut_short_is_incomplete_and_goes_on(cpu, tmp_path, monkeypatch):
    marked, seen = Engine._marked, []

    def stopping(engine, result):
        seen.append(result)
        if len(seen) in (4, 8):
            raise KeyboardInterrupt
        return marked(engine, result)

    monkeypatch.setattr(Engine, "_marked", stopping)
    monkeypatch.setenv(*next(iter(NOT_OPTIMISED.items())))
    words = ["fuzz", "--out", str(tmp_path), "--jobs", "1"]
    for more, count in (([*map(str, QUICK), "--budget", "1h"], 3), (["--resume"], 6)):
        CliRunner().invoke(app, [*words, *more])
        assert verdicts(tmp_path) == passes(count)
        (doubt,) = assess(read_run(tmp_path / "run.db")).conclusion.doubts
        assert "of its budget are left" in doubt
    assert "another --seed" in clverify(*words, "--resume", "--seed", 6).stderr


@pytest.mark.long
def test_a_failure_in_the_last_batch_of_a_budget_still_gets_its_row(cpu, monkeypatch):
    search = Search(Steering(), monotonic() + 3600)
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-cl-opt-disable -Dget_global_id=absent")

    def last(batch, case, run=Batch.run):
        search._end = 0
        return run(batch, case)

    monkeypatch.setattr(Batch, "run", last)
    monkeypatch.setattr(searching, "_GRACE_SECONDS", -inf)
    results = search.of_endless(drawn_cases(5, RANDOM), Pools(), {cpu: []}, Settings(jobs=1))
    assert ["absent" in row.message for result in results for row in result.rows] == [True]


@pytest.mark.long
def test_a_kernel_of_a_batch_that_kills_the_device_is_blamed(cpu, tmp_path, monkeypatch):
    """The driver's file vanishes as the second kernel is launched, and its worker is killed."""
    link, marks = tmp_path / "driver.icd", []

    def fatal(log, holder, name, plan):
        marks.extend(filter(None, [plan]))
        if plan and len(set(marks)) == 2 and link.exists():
            link.unlink()
            holder._starter.worker.kill()

    monkeypatch.setattr(LaunchLog, "mark", fatal)
    monkeypatch.setattr(health, "RECOVERY_WAITS_SECONDS", (0,))
    monkeypatch.setenv(*next(iter(NOT_OPTIMISED.items())))
    monkeypatch.setenv("OCL_ICD_VENDORS", NO_DRIVER["OCL_ICD_VENDORS"])
    link.write_text(cpu.driver.library)
    words = ["fuzz", *QUICK, "--count", 3, "--driver", link, "--out", tmp_path / "out"]
    assert CliRunner().invoke(app, list(map(str, words))).exit_code == 1
    rows = read_rows(tmp_path / "out/run.db")
    assert [(row.status, row.fatal) for row in rows] == [("pass", False), ("crash", True)]
    assert rows[1].plan == marks[-1].digest, "which a resumed run would bar, whatever its batch"


@needs_agent
@pytest.mark.long
def test_it_runs_through_an_agent(cpu, tmp_path):
    remote = ("--remote", exec_address(built_agent(None), tmp_path / "kept"), "--device", cpu.id)
    done = clverify("fuzz", *QUICK, "--count", 4, *remote, "--out", tmp_path, **NOT_OPTIMISED)
    assert (done.returncode, verdicts(tmp_path)) == (0, passes(4)), done.stderr


@pytest.mark.long
def test_it_runs_on_a_cluster(cpu, tmp_path):
    distributed = pytest.importorskip("distributed")
    with Cluster(tmp_path) as cluster:
        cluster.start("scheduler", "--port", "0")
        cluster.worker("only", PYOPENCL_BUILD_OPTIONS="-cl-opt-disable -Dbarrier=absent")
        with closing(distributed.Client(cluster.address)) as client:
            client.wait_for_workers(1, timeout=120)
        words = ("--count", 8, "--scheduler", cluster.address, "--out", tmp_path / "out")
        done = clverify("fuzz", *QUICK, *words)
    assert done.returncode == 1, done.stderr
    assert {row.worker for row in read_rows(tmp_path / "out/run.db")} == {"only"}
    (program,) = tmp_path.glob("out/findings/*-does-not-build/repro.c")
    assert "barrier(" in program.read_text()


@needs_compiler
@pytest.mark.long
def test_a_qualification_has_a_phase_of_it(cpu, tmp_path, monkeypatch):
    phases = {"full": [parse_case("reorder:input=2x8")], "fuzz": [Fuzzed(file=saved(tmp_path))]}
    monkeypatch.setattr(scheduling, "phase_cases", lambda *_, **__: phases)
    for module in (scheduling, qualification):
        monkeypatch.setattr(module, "probes_of", lambda _: {})
    words = [
        "qualify",
        *rebuilt(cpu, tmp_path / "driver.so", PLANTED),
        "--out",
        str(tmp_path / "q"),
    ]
    assert CliRunner().invoke(app, words).exit_code == 1
    (finding,) = json.loads((tmp_path / "q/qualification.json").read_text())["findings"]
    assert (finding["title"], finding["confirmed"]) == ("hadd: gives wrong values", True)


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("--count 5 --budget 5", "use one of them"),
        ("--only randum", "random"),
        ("fuzz:seed=x", "is not like"),
        ("absent.cl", "cannot read"),
        ("racy.cl", "work-items race on out"),
        ("--scheduler tcp://127.0.0.1:1", "use --count"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, monkeypatch, words, why):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "racy.cl").write_text(KERNEL.replace("HALVED", "1").replace("[12 + gid]", "[0]"))
    done = clverify("fuzz", *words.split(), "--out", "out")
    assert (done.returncode, why in done.stderr, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.long
def test_a_worker_that_dies_while_it_draws_leaves_a_doubt(cpu, tmp_path, monkeypatch):
    computed = Supervisor.computed
    monkeypatch.setattr(Supervisor, "computed", lambda self, _: computed(self, os.abort))
    words = ["fuzz", "fuzz:seed=5:random=0", "fuzz:seed=5:rewrite=1", "--out", str(tmp_path)]
    assert "2 failures could not be confirmed" in str(CliRunner().invoke(app, words).exception)
    rows = read_rows(tmp_path / "run.db")
    assert [(r.status, "no kernel was running" in r.message) for r in rows] == [
        ("inconclusive", True)
    ] * 2
