from dataclasses import replace
from pathlib import Path

import pytest
from made_runs import CPU, row, run, saved
from running import clverify

from clverify.device.select.registry import BUILT_IN
from clverify.harness.gate.case_filters import case_filter, head_of
from clverify.harness.gate.expectations import Expectations
from clverify.harness.results.causes import Cause
from clverify.harness.results.summary import Summary
from clverify.reference.errors import InputError

# It must open, unchanged, in every later release.
FORMAT_1 = Path(__file__).parent / "stored" / "known_1.toml"
IDS = (
    "softmax:input=3x33",
    "softmax:input=3x33:dtype=f16",
    "softmax:input=8x10x4:axis=x:dtype=f16",
    "convolution:input=1x4x8x8:filters=4:window=3x3:padding=1",
    "an_op_of_a_later_release:input=1x1",
    "eltwise:input=2x3+1x3:mode=sub",
)
ENTRY = '[[known]]\ncase = "softmax:input=3x33"\nreason = "a driver fault"\n'


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("*", [0, 1, 2, 3, 4, 5]),
        ("eltwise:input=2x3+1x3:*", [5]),
        ("eltwise:input=2x3+2x3:*", []),
        ("eltwise:input=*+1x3:*", [5]),
        ("softmax", [0, 1, 2]),
        ("softmax:input=3x33", [0]),
        (" Softmax : DTYPE=f16,F32 : input=3x33 ", [0, 1]),
        ("softmax:input=3x33:*", [0, 1]),
        ("softmax:dtype=f16", [1, 2]),
        ("softmax:dtype=f32", [0]),
        ("softmax:input=*", [0]),
        ("softmax:input=8x*:*", [2]),
        ("softmax:input=3x*:dtype=each", [0, 1]),
        ("convolution:padding=1x1x1x1:layout=bfyx", [3]),
        ("convolution:padding=1x1x1", []),
    ],
)
def test_which_cases_a_pattern_takes(pattern, matched):
    takes, heads = case_filter(pattern, BUILT_IN)
    assert all({head_of(IDS[index]), "*"} & set(heads) for index in matched)
    assert [index for index, case in enumerate(IDS) if takes(case)] == matched


def read(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "known.toml").write_bytes(text.encode(encoding))
    return Expectations.read(path, BUILT_IN)


@pytest.mark.parametrize(
    ("line", "covered"),
    [
        ("", True),
        ('kernel = "softmax_*"', True),
        ('kernel = ["other", "SOFTMAX_REF"]', True),
        ('kernel = "softmax"', False),
        ('driver = "intel"', True),
        ('driver = "Intel  2026.*"', True),
        ('driver = "intel 2025.*"', False),
        ('driver = "pocl"', False),
        ('status = "crash, fail"', True),
        ('status = "crash"', False),
    ],
)
def test_an_entry_narrows_by_kernel_driver_and_status(tmp_path, line, covered):
    failure = row(status="fail", device="intel:1")
    assert bool(read(tmp_path, ENTRY + line).marked(failure, CPU).expected) is covered


def test_a_file_as_windows_saves_it(tmp_path):
    known = read(tmp_path, "# notes\r\n\r\n" + ENTRY.replace("\n", " \r\n"), "utf-8-sig")
    assert known.marked(row(status="fail"), CPU).expected == "a driver fault"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('[[known]]\ncase = "softmax"', "entry 1: it has no reason"),
        ('[[known]]\ncase = "fuzz"\nreason = "r"\nidioms = "loop"', "one kernel and a symptom"),
        (ENTRY + ENTRY + 'kernal = "x"', "entry 2: .*did you mean 'kernel'"),
        (ENTRY + 'status = "pass"', "unknown status"),
        (ENTRY + "driver = 3.1", "driver must be text in quotes"),
        (ENTRY.replace("input=3x33", "dtype=f61"), "did you mean 'f16'"),
        (ENTRY.replace("softmax", "convolution"), "to leave keys open"),
        (ENTRY.replace("[[known]]", "[known]"), r"start each entry with \[\[known\]\]"),
        ("softmax:input=3x33 is wrong", r"not valid TOML.*line 1"),
        ("format = 3", "upgrade clverify"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, advice):
    with pytest.raises(InputError, match=advice):
        read(tmp_path, text)


def test_known_failures_do_not_fail_and_unexpected_passes_are_told(tmp_path):
    known = read(tmp_path, ENTRY)
    rows = [known.marked(each, CPU) for each in (row("a", "crash"), row("b"), row("c", "skipped"))]
    summary = Summary(rows)
    assert not summary.failed
    assert "1 passed (1 unexpectedly), 0 failed, 1 known failure, 1 unverified" in str(summary)
    assert "UNEXPECTED PASS b on softmax:input=3x33\n  listed as: a driver fault" in [
        *summary.remarks()
    ]
    assert Summary(rows[:1]).doubt() == "no row passed"


def test_a_written_file_covers_the_runs_failures_and_no_others(tmp_path):
    odd = row("a", "fail", message='a "quote", a \\ and \x1b\n[[known]]')
    path = saved(run(odd, row("b", "crash"), row("c")), tmp_path / "run.db")
    (out := tmp_path / "known.toml").write_text(
        '# mine\n[[known]]\ncase="*"\nkernel="b"\nreason="x"'
    )
    assert "added 1 failure; it had 1 already" in clverify("expect", path, "--out", out).stdout
    assert "added 0 failures" in clverify("expect", path, "--out", out).stdout
    assert out.read_text().startswith("# mine\n")
    known = Expectations.read(out, BUILT_IN)
    assert known.marked(odd, CPU).expected == 'a "quote", a \\ and \x1b'
    assert not known.marked(odd, replace(CPU, driver_version="next")).expected
    for other in (row("a", "crash"), row("c", "fail"), row("a", "fail", IDS[1])):
        assert not known.marked(other, CPU).expected
    assert clverify("expect", path, "--out", path).returncode == 2


def test_format_1_opens_whole():
    known = Expectations.read(FORMAT_1, BUILT_IN)
    failures = (
        row("skips_last", "flaky", "reorder:input=2x8"),
        row("crashes", "crash", "reorder:input=2x8"),
    )
    assert [known.marked(each, CPU).expected for each in failures] == ["planted"] * 2


@pytest.mark.one_driver
@pytest.mark.long
def test_a_sweep_with_known_failures_exits_0(device, tmp_path):
    # Build options stand in for a faulty driver: the activation is left out.
    broken = {"PYOPENCL_BUILD_OPTIONS": "-DRELU=NONE"}
    sweep = ("sweep", "reorder:input=4x30:activation=none,relu", "--jobs", 1)
    known, stored = tmp_path / "known.toml", tmp_path / "run.db"
    assert clverify(*sweep, "--out", stored, **broken).returncode == 1
    assert clverify("expect", stored, "--out", known).returncode == 0
    done = clverify(*sweep, "--expect", known, **broken)
    assert (done.returncode, "1 known failure" in done.stdout) == (0, True)
    done = clverify(*sweep, "--expect", known)
    assert (done.returncode, "UNEXPECTED PASS reorder_ref" in done.stdout) == (0, True)


def test_a_stored_file_of_format_2_gives_its_causes():
    known = Expectations.read(FORMAT_1.with_name("known_2.toml"), BUILT_IN)
    link = "JIT session error: Symbols not found:"
    intel = replace(CPU, driver_version="2026.22.11.0.18_160000.xmain-hotfix")
    causes = known.causes_on({"intel": intel})
    assert (len(known.entries), len(causes), known.causes_on({"pocl": CPU})) == (4, 3, [])
    assert causes[0] == Cause("half_fmin", ("fast_math", "half"), "does not build", link)
