"""Fuzzing on real drivers. A fault is planted by a driver that redefines a function."""

import json
import os
import re
import tomllib
from contextlib import closing
from dataclasses import replace
from itertools import islice
from math import inf
from time import monotonic

import pytest
from built_in import parse_case
from clusters import Cluster
from remotes import exec_address, needs_agent
from running import NO_DRIVER, clverify, edited, needs_compiler, plugin, rebuilt
from typer.testing import CliRunner

from clverify.harness.api import read_rows
from clverify.harness.cases.fuzzed import RANDOM, REWRITE, Fuzzed
from clverify.harness.cli.app import app
from clverify.harness.engine.assessment import assess
from clverify.harness.engine.engine import Engine
from clverify.harness.engine.pools import Pools
from clverify.harness.engine.settings import Settings
from clverify.harness.evaluator.evaluation import evaluated
from clverify.harness.evaluator.specimen import Specimen
from clverify.harness.fuzz import searching
from clverify.harness.fuzz.batches import Batch
from clverify.harness.fuzz.drawing import drawn_cases, evaluation_of
from clverify.harness.fuzz.inquiry import _most_alike
from clverify.harness.fuzz.rewrites import judged_rewrite, rewrite_of
from clverify.harness.fuzz.searching import Search
from clverify.harness.fuzz.steering import Steering
from clverify.harness.fuzz.traits import essence, traits_of
from clverify.harness.probes.corpus import corpus
from clverify.harness.qualify import qualification, scheduling
from clverify.harness.remote.building import built_agent
from clverify.harness.results.run_files.reading import read_run
from clverify.harness.triage.short_sources import strictly_simulated
from clverify.harness.workers.discovery import discover
from clverify.harness.workers.messages import diagnosis_of
from clverify.harness.workers.parent import health
from clverify.harness.workers.parent.launch_log import LaunchLog
from clverify.harness.workers.parent.supervisor import Supervisor

pytestmark = pytest.mark.one_driver
PLANTED = "-Dhadd=rhadd"
KERNEL = """// global size 12, local size 4, options -cl-mad-enable
// a[99], out[24], n = 3
__kernel void test(__global const int* restrict a, __global int* out, int n)
{
    const int gid = get_global_id(0);
    int sum = 0, top = 0;
    for (int i = 0; i < n; ++i) {
        top = max(top, a[gid + i]);
        for (int j = 4; j > 0; --j)
            sum += HALVED * j;
    }
    out[gid] = sum;
    out[12 + gid] = top;
}
"""


def saved(folder, halved="hadd(a[gid * n + j], top)"):
    (path := folder / "saved.cl").write_text(KERNEL.replace("HALVED", halved))
    return path


@pytest.fixture
def with_oclgrind(monkeypatch):
    """As the only installed driver."""
    with monkeypatch.context() as patch:
        patch.delenv("OCL_ICD_VENDORS", raising=False)
        simulator = discover().simulator
    if not simulator:
        pytest.skip("needs Oclgrind (pip install '.[oclgrind]')")
    monkeypatch.setenv("OCL_ICD_VENDORS", simulator.driver.path)
    monkeypatch.setenv("OCL_ICD_FILENAMES", "")


def is_in_a_faulty_library(traits):
    """Intel's runtime gets these wrong, or lacks them, even unoptimised."""
    return "mad_sat" in traits or ("half" in traits and {"fast_math", "shuffle"} & {*traits})


@pytest.mark.long
def test_random_kernels_agree_with_the_evaluator_when_not_optimised(cpu, request):
    cases = islice(drawn_cases(2, RANDOM), request.config.option.random_kernels)
    with Pools().supervisor(cpu, Settings()) as supervisor:
        for found in (evaluation_of(case, cpu.capabilities) for case in cases):
            if not is_in_a_faulty_library(traits_of(found.specimen)):
                plain = replace(found.experiment, plan=found.experiment.plan.unoptimised())
                result = diagnosis_of(supervisor.perform(plain))
                assert result.status == "pass", f"{result.message}\n{found.specimen.text}"


@needs_compiler
@pytest.mark.long
def test_a_fault_is_reduced_confirmed_and_can_be_listed_as_known(cpu, with_oclgrind, tmp_path):
    driver, out = rebuilt(cpu, tmp_path / "driver.so", PLANTED), tmp_path / "out"
    done = clverify("fuzz", saved(tmp_path), *driver, "--out", out)
    assert done.returncode == 1, done.stderr
    assert "it is right under Oclgrind, and its C program shows the fault" in done.stdout
    (folder,) = (out / "findings").iterdir()
    lines = (folder / "kernel.cl").read_text().splitlines()
    assert (len(lines), lines[0], "hadd(" in lines[4]) == (
        6,
        "// global size 1, local size 1",
        True,
    )
    assert "repro.c shows the fault" in (folder / "report.md").read_text()
    assert f"findings/{folder.name}/repro.c" in (out / "report.html").read_text()

    mended = clverify("fuzz", folder, "--driver", cpu.driver.path, "--out", tmp_path / "mended")
    assert mended.returncode == 0, mended.stderr
    other = (saved(tmp_path), "--driver", cpu.driver.path, "--out", tmp_path / "mended", "--resume")
    assert "was begun with other cases" in clverify("fuzz", *other).stderr
    assert "which is being read" in clverify("fuzz", folder, "--out", out, "--overwrite").stderr
    (known := tmp_path / "known.toml").write_text(clverify("expect", out / "run.db").stdout)
    again = clverify("fuzz", folder, *driver, "--expect", known, "--out", tmp_path / "next")
    assert (again.returncode, "1 known failure" in again.stdout) == (0, True), again.stderr
    assert "KNOWN FAIL hadd" in again.stderr
    assert clverify("report", out / "run.db").stdout.endswith(done.stdout)


@needs_compiler
@pytest.mark.long
def test_a_known_cause_keeps_its_name_and_excuses_no_other_fault(cpu, tmp_path):
    """The second kernel has the first one's idiom, by chance."""
    driver = rebuilt(cpu, tmp_path / "driver.so", f"{PLANTED} -Dadd_sat=sub_sat")
    first = saved(tmp_path).rename(tmp_path / "first.cl")
    second = saved(tmp_path, "hadd(top, top) + add_sat(a[j], 5)")
    (known := tmp_path / "known.toml").write_text(
        '[[known]]\ncase = "fuzz"\nkernel = "ours"\nreason = "reported"\n'
        'idioms = "hadd"\nsymptom = "gives wrong values"\n'
    )
    words = (first, second, *driver, "--jobs", 1, "--expect", known, "--out", tmp_path / "out")
    assert clverify("fuzz", *words).returncode == 1
    rows = read_rows(tmp_path / "out/run.db")
    assert [(row.kernel, row.expected) for row in rows] == [("ours", "reported"), ("add_sat", None)]
    clverify("expect", tmp_path / "out/run.db", "--out", known)
    assert tomllib.loads(known.read_text())["known"][1]["idioms"] == "add_sat"


@pytest.mark.parametrize("entry", corpus(), ids=lambda entry: entry.name)
def test_a_kernel_of_the_corpus_is_likest_itself(entry):
    assert _most_alike(essence(traits_of(entry.specimen)), entry.evaluation)[0] == entry


def test_a_kernel_that_does_nothing_is_like_none_of_the_corpus():
    source = "__kernel void test(__global int* out) { out[0] = 1; }"
    plain = Specimen.parse(f"// global size 1, local size 1\n// out[1]\n{source}")
    assert _most_alike((), evaluated(plain)) == []


@needs_compiler
@pytest.mark.long
def test_a_saved_kernel_that_no_compiler_takes_accuses_none(cpu, tmp_path, monkeypatch):
    """With no Oclgrind to ask, as for a kernel of halves."""
    monkeypatch.setenv("OCL_ICD_VENDORS", NO_DRIVER["OCL_ICD_VENDORS"])
    monkeypatch.setenv("OCL_ICD_FILENAMES", "")
    driver = rebuilt(cpu, tmp_path / "driver.so", "-Dhadd=absent")
    done = clverify("fuzz", saved(tmp_path), *driver, "--out", tmp_path / "out")
    assert (done.returncode, "that the source is valid" in done.stdout) == (4, True), done.stderr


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


@needs_compiler
@pytest.mark.long
def test_no_driver_is_accused_of_what_oclgrind_does_too(cpu, with_oclgrind, tmp_path):
    """The variable reaches every driver, so it is as if the evaluator were wrong."""
    right = saved(tmp_path, "top").rename(tmp_path / "right.cl")
    words = (right, saved(tmp_path), "--driver", cpu.driver.path, "--out", tmp_path / "out")
    done = clverify("fuzz", *words, PYOPENCL_BUILD_OPTIONS=PLANTED)
    assert (done.returncode, (tmp_path / "out/findings").exists()) == (4, False), done.stderr
    assert "the driver is not accused, since under Oclgrind too it is not right" in done.stdout


@needs_compiler
@pytest.mark.long
def test_a_common_fault_is_one_finding_and_is_steered_away_from(cpu, tmp_path):
    driver = rebuilt(cpu, tmp_path / "driver.so", "-cl-opt-disable -Dbarrier=absent")
    words = ("--count", 48, "--seed", 1, "--only", RANDOM, "--jobs", 1, "--out", tmp_path / "out")
    assert clverify("fuzz", *driver, *words).returncode == 1
    run = read_run(tmp_path / "out/run.db")
    (finding,) = (each for each in assess(run).findings if "absent" in each.example)
    (cause,) = (each for each in run.facts.causes if each.name == finding.subject)
    assert (cause.traits, finding.symptom, len(run.rows)) == (("barrier",), "does not build", 48)
    assert sum(row.message == f"steered away from {cause.name}" for row in run.rows) >= 5


@pytest.mark.long
def test_rewrites_of_right_kernels_are_right(cpu):
    pools, settings, changes = Pools(), Settings(), set()
    with pools.supervisor(cpu, settings) as supervisor:
        for case in islice(drawn_cases(1, REWRITE), 14):
            rewrite = rewrite_of(case, cpu.capabilities, settings)
            plain = replace(rewrite, plan=rewrite.plan.unoptimised())
            row = judged_rewrite(plain, 1, supervisor, pools, settings).row
            assert (row.status == "pass" or row.patterns == (), row.replay) == (True, None), row
            changes.update(rewrite.changes)
    assert len(changes) == 4


@needs_compiler
@pytest.mark.long
def test_a_fault_that_only_a_rewrite_of_a_plugin_meets_is_found(cpu, with_oclgrind, tmp_path):
    """This driver stumbles over the name of the argument that a rewrite adds."""
    driver = rebuilt(cpu, tmp_path / "driver.so", "-Drun_time_zero=0")
    words = ("fuzz:seed=1:rewrite=1", *plugin("doubling"), *driver, "--out", tmp_path / "out")
    done = clverify("fuzz", *words)
    assert (done.returncode, "FINDING 1: doubling_ref" in done.stdout) == (1, True), done.stderr
    assert "it passes without the rewrite; it is right under Oclgrind" in done.stdout


@needs_compiler
@pytest.mark.long
def test_triage_cuts_a_miscompiled_kernel_down(cpu, with_oclgrind, tmp_path):
    driver = rebuilt(cpu, tmp_path / "driver.so", "-Dexp=exp2")
    words = (
        "softmax:input=1x4",
        "--kernel",
        "softmax_ref",
        "--budget",
        "1h",
        "--out",
        tmp_path / "out",
    )
    done = clverify("triage", *words, *driver)
    before, after = map(int, re.search(r"cut from (\d+) lines to (\d+)", done.stdout).groups())
    source = (tmp_path / "out/kernel.cl").read_text()
    assert (before > 20, after <= 8, "exp(" in source) == (True, True, True), source
    assert "repro.c shows the fault" in done.stdout


@pytest.mark.long
@pytest.mark.parametrize(
    ("call", "is_defined"),
    [
        ("clamp(clamp(top, 0, 9), -1, clamp(n, 0, 5))", True),
        ("clamp((char2)top, (char)1, (char)n).y + clamp(1.0f * top, 3.0f, 1.0f * n)", True),
        ("clamp(top, 1, gid)", False),
        ("clamp((float2)top, (float2)(0, 4), (float2)n).x", False),
    ],
)
def test_a_source_is_not_cut_down_to_a_clamp_with_crossed_limits(
    with_oclgrind, tmp_path, call, is_defined
):
    right = evaluated(Specimen.read(saved(tmp_path, "top"))).experiment
    experiment = replace(right, plan=edited(right.plan, "top * j", call))
    with Pools().supervisor(discover().simulator, Settings()) as simulating:
        assert (strictly_simulated(experiment, simulating, None) is not None) == is_defined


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
