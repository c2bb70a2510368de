"""A user's file is replaced whole or not at all, by one command at a time."""

import re
import subprocess
import sys
from pathlib import Path

import made_runs
import pytest
from made_runs import row
from running import COMMAND, clverify, eventually, spoilt, with_file_limit

from clverify.harness.common.files import replace_text
from clverify.harness.results.run_files.reading import read_run

pytestmark = pytest.mark.one_driver

CASE = "reorder:input=2x8"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_of(count, status):
    rows = [row(case=f"softmax:input=3x{n + 1}", status=status) for n in range(count)]
    return made_runs.saved(made_runs.run(*rows), Path(f"{count}.db"))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.long
def test_a_run_that_is_being_written_is_refused_to_every_other_writer(cpu):
    hanging = spoilt(
        "UNRAVEL(OUTPUT", "while (*(volatile __global float*)output != 5); UNRAVEL(OUTPUT"
    )
    on, other = ("--device", cpu.id, "--out", "q/run.db"), run_of(1, "pass")
    Path("link.db").symlink_to("q/run.db")
    with subprocess.Popen([*hanging, "sweep", CASE, "--seed", "1", *on]) as first:
        try:
            eventually(Path("q/run.db").exists)
            for words in (
                ("sweep", CASE, "--seed", 2, *on),
                ("bench", CASE, *on),
                ("merge", other, "--out", "link.db"),
                ("qualify", "--probes-only", "--device", cpu.id, "--out", "q"),
            ):
                done = clverify(*words, "--overwrite")
                assert (done.returncode, "still being written" in done.stderr) == (2, True)
        finally:
            first.kill()
    assert read_run(Path("q/run.db")).facts.seed == 1
    assert clverify("sweep", CASE, *on, "--overwrite").returncode == 0, "a kill frees the lock"
    assert list(Path("q").iterdir()) == [Path("q/run.db")]


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("known.toml", "expect 40.db --out known.toml"),
        ("run.html", "report 40.db --out run.html"),
        ("gate.json", "compare 40.db 40.db --out gate.json"),
        ("all.db", "merge 40.db --overwrite --out all.db"),
        ("normal.npz", "inputs softmax:input=9x99 --pattern normal --overwrite --out ."),
        ("mine.py", "new-kernel softmax mine --overwrite"),
    ],
)
def test_a_write_that_fails_leaves_the_file_as_it_was_and_names_it(file, words):
    run_of(40, "fail")
    Path(file).write_text("# Mine.\n")
    before = contents()
    done = clverify(*words.split(), command=with_file_limit(2))
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert file in done.stderr
    assert re.search("File too large|limit on file size", done.stderr)
    assert contents() == before


def test_a_run_outlasts_a_sweep_that_cannot_overwrite_it(device):
    path, before = run_of(1, "pass"), contents()
    done = clverify("sweep", CASE, "--out", path, "--overwrite", command=with_file_limit(8))
    assert (done.returncode, f"cannot write the run file {path}" in done.stderr) == (2, True)
    assert contents() == before


def test_half_a_tuning_entry_is_taken_back():
    Path("tuning").write_bytes(b"-" * 1000)
    script = "from clverify.harness.common.files import *; append_line(Path('tuning'), b'+' * 99)"
    done = clverify("-c", script, command=[*with_file_limit(2)[: -len(COMMAND)], sys.executable])
    assert "File too large: 'tuning'" in done.stderr
    assert Path("tuning").read_bytes() == b"-" * 1000


def test_a_replaced_file_keeps_its_link_and_its_mode():
    Path("real").touch(0o640)
    Path("link").symlink_to("real")
    replace_text(Path("link"), "new")
    assert (Path("real").read_text(), Path("real").stat().st_mode & 0o777) == ("new", 0o640)
    assert Path("link").is_symlink()


def test_reading_a_large_run_writes_nothing_and_a_failed_report_gives_its_own_cause():
    rows = [row(case=f"softmax:input=3x{n + 1}", message="." * 900) for n in range(5000)]
    path, limited = made_runs.saved(made_runs.run(*rows), Path("run.db")), with_file_limit(1000)
    done = clverify("report", path, "--format", "csv", command=limited)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 5001)
    done = clverify("report", path, "--out", "run.csv", command=limited)
    assert (done.returncode, done.stderr) == (2, "clverify: run.csv: File too large\n")
    redirected = ["sh", "-c", 'exec "$@" > run.txt', "sh", *limited]
    done = clverify("report", path, command=redirected, PYTHONUNBUFFERED="")
    assert (done.returncode, done.stderr) == (2, "clverify: standard output: File too large\n")


def test_a_file_that_the_shell_holds_open_is_written_and_not_replaced():
    script = '{ "$@"; echo after; } >> log'
    shell = ["sh", "-c", script, "sh", *COMMAND]
    clverify("report", run_of(1, "pass"), "--out", "/dev/stdout", command=shell)
    assert Path("log").read_text().endswith("1 passed, 0 failed, 0 unverified\nafter\n")
