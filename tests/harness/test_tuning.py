import json
import shlex
import signal
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path

import made_runs
import pytest
from built_in import parse_case, selector_of
from planted import Planted
from recorded import H200
from running import COMMAND, clverify, rows_of

from clverify.device.kernels.catalogue import KERNELS
from clverify.device.select.selector import Selector
from clverify.harness.api import InputError, read_rows
from clverify.harness.results.rows import Row
from clverify.harness.results.tuning_file import TuningFile
from clverify.harness.tuning.methods import sweep_tuning_misses

pytestmark = pytest.mark.one_driver

CASE = "softmax:input=3x33"
OP = parse_case(CASE)
# Written by the first release. It must open, unchanged, in every later one.
FORMAT_1 = Path(__file__).parent / "stored" / "tuning_1.jsonl"


def entries(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def store(path, op=OP, device=H200, **options):
    """Store a choice that priority would not make, and return it."""
    *_, variant = Selector(**options).variants(op, device)
    compared = [each.kernel for each in Selector(**options).select(op, device) if each.eligible]
    blank = dict.fromkeys(Row.__dataclass_fields__)
    known = {"kernel": variant.kernel, "variant": variant.variant, "plan": variant.plan.digest}
    TuningFile(path, writing=True).store(Row(**blank | known | {"case": op.id}), device, compared)
    return variant


def test_a_stored_choice_goes_before_priority(tmp_path):
    variant = store(path := tmp_path / "new" / "tuning")
    found = TuningFile(path).find(OP, H200, Selector())
    (chosen,) = (c for c in Selector().select(OP, H200, found.candidate) if c.selected)
    assert (chosen.plan, found.warnings) == (variant.plan, ())
    assert chosen.reason == f"is the tuned choice in {path}"


@pytest.mark.parametrize(
    ("op", "described"),
    [(parse_case(f"{CASE}:out_pad=0x1"), H200), (OP, replace(H200, name="another"))],
)
def test_another_case_or_device_is_a_plain_miss(tmp_path, op, described):
    store(path := tmp_path / "tuning")
    found = TuningFile(path).find(op, described, Selector())
    assert (found.candidate, found.warnings) == (None, ())


@pytest.mark.parametrize(
    ("edit", "described", "selector", "cause"),
    [
        ({}, replace(H200, driver_version="999"), Selector(), "tuned on another driver"),
        ({}, replace(H200, build_environment=("IGC_A=1",)), Selector(), "another driver"),
        ({"plan": "0" * 64}, H200, Selector(), "source of softmax_items_class_optimized has"),
        ({"kernel": "gone"}, H200, Selector(), "there is no kernel 'gone'"),
        ({"compared": ["softmax_ref"]}, H200, Selector(), "not compared with softmax_cooperative"),
        ({}, H200, Selector(deny=["softmax_items_class_optimized"]), "rejected (is denied)"),
    ],
)
def test_a_stale_entry_is_not_used_and_says_why(tmp_path, edit, described, selector, cause):
    store(path := tmp_path / "tuning")
    path.write_text(json.dumps(entries(path)[0] | edit))
    found = TuningFile(path).find(OP, described, selector)
    assert found.candidate is None
    assert cause in found.warnings[0]


def test_a_choice_made_under_force_serves_only_there(tmp_path):
    force = {"force": ["softmax_ref"]}
    store(path := tmp_path / "tuning", **force)
    assert TuningFile(path).find(OP, H200, Selector()).candidate is None
    free, forced = store(path), store(path, **force)
    assert free.kernel != forced.kernel
    assert TuningFile(path).find(OP, H200, Selector()).candidate.plan == free.plan
    assert TuningFile(path).find(OP, H200, Selector(**force)).candidate.plan == forced.plan


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"clverify_tuning": 1, "case": "softmax:in', "damaged"),
        (b"\xff\x00\xfe", "damaged"),
        (b"[1]", "damaged"),
        (b"[" * 100_000, "damaged"),
        (
            FORMAT_1.read_bytes().splitlines()[0].replace(b'"case": "', b'"case": [], "x": "'),
            "damaged",
        ),
        (b'{"clverify_tuning": 2}', "written by a later clverify"),
    ],
    ids=range(6),
)
def test_a_bad_line_costs_only_itself(tmp_path, line, cause):
    other = parse_case("softmax:input=2x40")
    store(path := tmp_path / "tuning")
    path.write_bytes(path.read_bytes() + line)
    store(path, other)
    tuning = TuningFile(path)
    assert [f"line 2: {cause}" in text for text in tuning.warnings] == [True]
    assert all(tuning.find(op, H200, Selector()).candidate for op in (OP, other))


def test_a_file_as_windows_saves_it(tmp_path):
    store(path := tmp_path / "tuning")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    tuning = TuningFile(path)
    assert (tuning.warnings, len(tuning.entries(OP, H200))) == ([], 1)


@pytest.mark.parametrize("text", [CASE, "Notes on clverify_tuning", '{"case": 1}'])
def test_another_kind_of_file_is_never_appended_to(tmp_path, text):
    (path := tmp_path / "cases").write_text(text)
    with pytest.raises(InputError, match="not a tuning file"):
        TuningFile(path, writing=True)


def test_format_1_opens_whole():
    tuning = TuningFile(FORMAT_1)
    (entry,) = tuning.entries(OP, H200)
    assert tuning.warnings == []
    assert (entry.kernel, entry.variant) == ("softmax_cooperative", "group=256,loads=1")
    assert (entry.time_us, entry.default_us) == (5.5, 6.0)
    assert (len(entry.compared), entry.failures) == (3, 0)


@pytest.mark.long
def test_a_wrong_variant_is_reported_and_never_stored(cpu, tmp_path):
    tuning = TuningFile(tmp_path / "tuning", writing=True)
    selector = selector_of((Planted("skips_last"), Planted("crashes"), *KERNELS))
    op = parse_case("reorder:input=2x8")
    # A second attempt must not pass on the strength of the first one's entry.
    for _ in range(2):
        rows = rows_of(
            [op],
            cpu,
            selector=selector,
            tuning=tuning,
            method=sweep_tuning_misses,
            selected_only=True,
        )
        assert [(row.kernel, row.status, row.selected) for row in rows] == [
            ("reorder_ref", "pass", True),
            ("skips_last", "fail", False),
            ("crashes", "crash", False),
        ]
    assert {(e["kernel"], e["failures"]) for e in entries(tuning.path)} == {("reorder_ref", 2)}


def test_cases_of_other_ops_are_not_tuned_for_one_kernel(device, tmp_path):
    tuning = TuningFile(tmp_path / "tuning", writing=True)
    assert (
        rows_of([OP], device, kernels=["reorder_ref"], tuning=tuning, method=sweep_tuning_misses)
        == []
    )
    assert not tuning.path.exists()


@pytest.mark.long
def test_tune_then_use_then_go_stale(device, tmp_path):
    path, run = tmp_path / "tuning.jsonl", tmp_path / "run.db"
    assert clverify("tune", CASE, "--tuning", path).returncode == 0
    (entry,) = entries(path)
    assert 0 < entry["time_us"] <= entry["default_us"]
    again = clverify("tune", CASE, f"{CASE}:layout=bfyx_f16", "--tuning", path)
    assert (again.returncode, len(entries(path))) == (0, 1)
    assert "kept 1 already tuned" in again.stdout

    swept = clverify("sweep", CASE, "reorder:input=2x2", "--tuning", path, "--out", run)
    assert (swept.returncode, "1 of 2 cases had a tuned choice" in swept.stderr) == (0, True)
    assert [(row.plan, row.selected) for row in read_rows(run) if row.tuned] == [
        (entry["plan"], True)
    ]
    assert "gave no choice" in clverify("sweep", "reorder:input=2x2", "--tuning", path).stderr
    assert clverify("explain", CASE, "--tuning", run).returncode == 2
    assert "is the tuned choice" in clverify("explain", CASE, "--tuning", path).stdout

    path.write_text(json.dumps(entry | {"plan": "changed"}))
    stale = clverify("run", CASE, "--tuning", path)
    assert (stale.returncode, "stale" in stale.stderr) == (0, True)
    assert "pass: softmax_cooperative" in stale.stdout
    assert clverify("run", CASE, "--tuning", path, "--tuning-mode", "off").stderr == ""
    assert clverify("run", CASE, "--tuning", path, "--tuning-mode", "tune").returncode == 0
    assert [each["plan"] == "changed" for each in entries(path)] == [True, False]


@pytest.mark.long
def test_when_every_variant_is_wrong_nothing_is_stored_and_each_replays(device, tmp_path):
    broken, path = {"PYOPENCL_BUILD_OPTIONS": "-DNEGATIVE=NONE"}, tmp_path / "tuning"
    done = clverify(
        "tune",
        f"{CASE}:activation=negative",
        "--force",
        "softmax_cooperative",
        "--tuning",
        path,
        **broken,
    )
    assert (done.returncode, path.exists()) == (1, False)
    *_, replay = (line for line in done.stdout.splitlines() if "replay: " in line)
    words = shlex.split(replay)[2:]
    variant = words[words.index("--variant") + 1]
    words[words.index(variant)] = ",".join(reversed(variant.split(",")))
    assert f"FAIL softmax_cooperative ({variant})" in clverify(*words, **broken).stdout


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_tuning_keeps_what_it_found(device, tmp_path, stop):
    cases = "reorder:input=" + ",".join(f"{stop:d}x{n}" for n in range(1, 500))
    words = [*COMMAND, "tune", cases, "--tuning", path := tmp_path / "tuning"]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as tune:
        done = next(line for line in tune.stderr if "/499] pass" in line).split()[-1]
        tune.send_signal(stop)
        assert "Traceback" not in tune.stderr.read()
    assert TuningFile(path).find(parse_case(done), device.capabilities, Selector()).candidate


def test_a_choice_that_a_broken_timer_made_is_not_used(tmp_path):
    chosen = next(each for each in Selector().select(OP, H200) if each.selected)
    tuning = TuningFile(tmp_path / "tuning", writing=True)
    eligible = [each.kernel for each in Selector().select(OP, H200) if each.eligible]
    for time_us, is_used in ((3.0, True), (0.001, False)):
        winner = made_runs.row(chosen.kernel, case=OP.id, plan=chosen.plan.digest, time_us=time_us)
        tuning.store(winner, H200, eligible)
        assert tuning.find(OP, H200, Selector()).settled is is_used
