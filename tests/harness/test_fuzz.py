"""What fuzzing finds on real drivers. A driver plants a fault by redefining a function."""

import re
import tomllib
from dataclasses import replace
from itertools import islice

import pytest
from fuzzing import PLANTED, saved
from running import NO_DRIVER, clverify, edited, needs_compiler, plugin, rebuilt

from clverify.harness.api import read_rows
from clverify.harness.cases.fuzzed import RANDOM, REWRITE
from clverify.harness.engine.assessment import assess
from clverify.harness.engine.pools import Pools
from clverify.harness.engine.settings import Settings
from clverify.harness.evaluator.evaluation import evaluated
from clverify.harness.evaluator.specimen import Specimen
from clverify.harness.fuzz.drawing import drawn_cases, evaluation_of
from clverify.harness.fuzz.inquiry import _most_alike
from clverify.harness.fuzz.rewrites import judged_rewrite, rewrite_of
from clverify.harness.fuzz.traits import essence, traits_of
from clverify.harness.probes.corpus import corpus
from clverify.harness.results.run_files.reading import read_run
from clverify.harness.triage.short_sources import strictly_simulated
from clverify.harness.workers.discovery import discover
from clverify.harness.workers.messages import diagnosis_of

pytestmark = pytest.mark.one_driver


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
