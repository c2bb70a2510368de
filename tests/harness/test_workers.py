import os
import shlex
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread

import psutil
import pytest
from built_in import parse_case, selector_of
from planted import Greedy, Planted
from running import edited, eventually, has_ended, needs_compiler, plan_of, rows_of

from clverify.device.kernels.catalogue import KERNELS
from clverify.harness.api import NotEstablishedError
from clverify.harness.triage import running_programs
from clverify.harness.triage.c_program import write_program
from clverify.harness.workers.messages import Job, diagnosis_of
from clverify.harness.workers.parent import pool as pool_module
from clverify.harness.workers.parent.blame import run_job
from clverify.harness.workers.parent.health import pulse
from clverify.harness.workers.parent.pool import Pool
from clverify.harness.workers.parent.sharing import Budget, DeviceGate, Rounds, Use
from clverify.harness.workers.parent.supervisor import Supervisor
from clverify.harness.workers.parent.work_queue import map_on

COPY = parse_case("reorder:input=2x8")


@pytest.mark.every_python
def test_each_fault_costs_one_row(cpu):
    faults = ("crashes", "prints", "unbuildable", "skips_last", "overruns")
    registry = (*map(Planted, faults), *KERNELS)
    rows = rows_of(
        [COPY, parse_case("softmax:input=2x8")], cpu, selector=selector_of(registry), seed=7
    )
    by_kernel = {row.kernel: row for row in rows}
    assert {name: row.status for name, row in by_kernel.items()} == {
        "crashes": "crash",
        "prints": "pass",
        "unbuildable": "error",
        "skips_last": "fail",
        "overruns": "fail",
        "reorder_ref": "pass",
        "softmax_ref": "pass",
        "softmax_cooperative": "pass",
        "softmax_items_class_optimized": "pass",
    }
    assert by_kernel["crashes"].message.startswith("run crashed with SIG")
    assert by_kernel["unbuildable"].message.startswith("build failed")
    assert "planted.cl:13" in by_kernel["unbuildable"].message
    assert by_kernel["overruns"].message.splitlines()[:2] == [
        "pattern small: wrote up to 4 bytes before the start of output",
        "wrote up to 128 bytes past the end of output",
    ]
    assert "never written" in by_kernel["skips_last"].message
    assert "depends on" not in by_kernel["skips_last"].message, "that would say it twice"
    assert "at b=1 f=7: got nan" in by_kernel["skips_last"].message
    assert shlex.split(by_kernel["skips_last"].replay) == [
        *("clverify", "run", COPY.id, "--kernel", "skips_last"),
        *("--device", cpu.id, "--seed", "7", "--pattern", "small"),
    ]


def test_a_death_that_does_not_come_again_is_flaky(cpu):
    def run_twice(supervisor, job):
        run_job(supervisor, job)
        supervisor._worker().kill()
        return run_job(supervisor, job)

    job = Job(COPY, (plan_of(COPY, "reorder_ref", cpu),), ("normal",), 0)
    ((lost,),) = map_on(Pool(cpu, 1, 4 << 30, None), run_twice, [job])
    assert lost.status == "flaky"
    assert "alone, this one passed" in lost.message


def test_a_fault_in_the_reference_is_not_blamed_on_the_kernel(device):
    (row,) = rows_of([COPY], device, seed=-1)
    assert row.status == "inconclusive"
    assert row.message.startswith("reference failed: ValueError")


def test_a_hung_worker_does_not_outlive_a_killed_parent(cpu):
    script = (
        "from planted import *; from running import *; "
        "from built_in import *;"
        "from clverify.harness.workers.discovery import *;"
        f"rows_of([parse_case('{COPY.id}')], find_device('{cpu.id}'), "
        "selector=selector_of([Planted('hangs')]))"
    )
    support = Path(sys.modules["planted"].__file__).parent
    with subprocess.Popen([sys.executable, "-c", script], cwd=support) as parent:

        def spinning():
            for child in psutil.Process(parent.pid).children():
                with suppress(psutil.NoSuchProcess):
                    if child.cpu_times().user > 4:
                        return child
            return None

        try:
            worker = eventually(spinning)
        finally:
            parent.kill()

    assert eventually(lambda: has_ended(worker))


def test_cases_over_a_limit_are_skipped_and_the_rest_run(device):
    cases = [parse_case(f"reorder:input={shape}") for shape in ("1000x100000", "1000000x1000000")]
    rows = rows_of([*cases, COPY], device, memory=1 << 30)
    assert [row.status for row in rows] == ["skipped", "skipped", "pass"]
    assert "the budget is 1 GiB" in rows[0].message
    assert "the device allows" in rows[1].message


def test_a_case_that_no_kernel_takes_lists_the_reasons(device):
    (row,) = rows_of(
        [parse_case("reorder:input=2x8:dtype=i8")],
        device,
        selector=selector_of([Planted("prints")]),
    )
    assert (row.status, row.kernel) == ("unsupported", None)
    assert row.message.splitlines() == [
        "no reorder kernel is implemented for i8 in bf",
        "prints: dtype i8 is not supported (it takes f32, f16, bf16)",
    ]


@pytest.mark.parametrize("selected_only", [False, True])
def test_a_kernel_over_its_limits_as_built_gives_way_to_the_next(device, selected_only):
    selector = selector_of((Greedy("greedy"), *KERNELS))
    *passed_over, taken = rows_of([COPY], device, selector=selector, selected_only=selected_only)
    assert (taken.kernel, taken.status, taken.selected) == ("reorder_ref", "pass", True)
    assert taken.message.startswith("selected because greedy needs 6710")
    expected = [] if selected_only else [("greedy", "skipped", False)]
    assert [(row.kernel, row.status, row.selected) for row in passed_over] == expected


def test_a_kernel_whose_python_raises_is_an_error_and_the_rest_run(device):
    broken = Planted("raises")
    broken.dispatch = lambda op, device: 1 / 0
    rows = rows_of([COPY], device, selector=selector_of((broken, *KERNELS)))
    assert [(row.kernel, row.status, row.selected) for row in rows] == [
        ("reorder_ref", "pass", True),
        ("raises", "error", False),
    ]
    assert "ZeroDivisionError" in rows[1].message


def test_a_large_case_names_the_patterns_it_ran(device):
    (row,) = rows_of([parse_case("reorder:input=2100x2000")], device)
    assert row.patterns == ("small", "normal")
    assert (row.status, row.message) == ("pass", "large case: ran only the patterns small, normal")


def test_a_device_that_cannot_be_opened_stops_the_sweep(device):
    with pytest.raises(NotEstablishedError, match=r"opening .* no longer has that device"):
        rows_of([COPY], replace(device, index=99))


def in_background(action):
    done = Event()
    Thread(target=lambda: (action(), done.set()), daemon=True).start()
    return done


def test_timing_waits_for_other_work_and_holds_back_more():
    gate = DeviceGate()
    gate.switch("running", Use.SHARED)
    timing = in_background(lambda: gate.switch("timing", Use.ALONE))
    eventually(lambda: gate._waiting_alone)
    assert not timing.is_set()
    later = in_background(lambda: gate.switch("later", Use.SHARED))
    assert not later.wait(0.1)
    gate.switch("running", Use.NONE)
    assert timing.wait(30)
    assert not later.wait(0.1)
    gate.switch("timing", Use.NONE)
    assert later.wait(30)


def test_a_round_of_builds_waits_for_the_last_one_to_be_checked():
    rounds = Rounds()
    with rounds.checking("first"):
        with rounds.checking("second"):
            building = in_background(rounds.wait_to_build)
        assert not building.wait(0.1)
    assert building.wait(30)


def test_a_job_waits_for_its_memory():
    budget = Budget(10)

    def borrow(amount):
        with budget.borrow(amount):
            pass

    with budget.borrow(6):
        assert in_background(lambda: borrow(4)).wait(30)
        large = in_background(lambda: borrow(5))
        assert not large.wait(0.1)
    assert large.wait(30)


@needs_compiler
@pytest.mark.one_driver
@pytest.mark.long
def test_a_compiler_that_runs_away_with_memory_is_stopped(cpu, tmp_path, monkeypatch):
    """Clang keeps a pointer for each element of this array, which makes 4 GiB."""
    table = "__constant char table[] = {[1 << 29] = 1};\n"
    plain = pulse()
    greedy = replace(plain, plan=edited(plain.plan, "__kernel", f"{table}__kernel"))
    monkeypatch.setattr(pool_module, "BUILD_BYTES", 0)
    with closing(Supervisor(Pool(cpu, 1, 1 << 30, None))) as supervisor:
        stopped, after = (diagnosis_of(supervisor.perform(each)) for each in (greedy, plain))
    assert (stopped.status, after.status) == ("timeout", "pass")
    assert stopped.message == "build took over 1 GiB of memory, and was stopped"

    monkeypatch.setattr(running_programs, "default_memory", lambda: 1 << 30)
    write_program(greedy, cpu, "", 60, tmp_path)
    assert running_programs.run_program(tmp_path, cpu, 60) == (None, "it took over 1 GiB of memory")


def test_a_worker_computes_for_its_thread(cpu):
    with closing(Supervisor(Pool(cpu, 1, 1 << 30, None))) as supervisor:
        assert supervisor.computed(os.abort).status == "crash"
        assert supervisor.computed(os.getppid) == os.getpid()
