"""What makes a sweep fast must not change what it finds, or whom it blames."""

from collections import defaultdict
from functools import partial
from threading import Event

import numpy as np
import pytest
from built_in import parse_case, selector_of
from planted import Planted
from recorded import RECORDED
from running import assert_right, not_passing, plan_of, results_of_cases, rows_of

from clverify.device.runtime.faults import Stage
from clverify.harness.api import case_ids
from clverify.harness.engine.choosing import choose_kernels
from clverify.harness.engine.chunks import chunks
from clverify.harness.engine.pools import Pools
from clverify.harness.engine.settings import Settings
from clverify.harness.workers.messages import Announcement, Job
from clverify.harness.workers.parent.blame import run_job
from clverify.harness.workers.parent.memory import WORKER_BYTES, host_bytes
from clverify.harness.workers.parent.pool import Pool
from clverify.harness.workers.parent.process import WorkerProcess
from clverify.harness.workers.parent.watchdog import Watchdog
from clverify.harness.workers.parent.work_queue import map_on
from clverify.reference.tensors.packing import is_packed_in_place, pack

COPY = parse_case("reorder:input=2x8")


def cases_of(*sources):
    return [parse_case(case) for case in case_ids(*sources)]


def test_a_batch_is_found_again_in_any_company_and_repaired(device, tmp_path, monkeypatch):
    monkeypatch.setenv("CLVERIFY_CACHE", str(tmp_path))
    cases = cases_of("reorder:input=2x8,3x5,7x2")

    def entries():
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "binaries").iterdir()}

    def batches_built(chosen, **settings):
        profile = (pools := Pools()).profile
        results = results_of_cases(chosen, device, pools=pools, timed=False, **settings)
        assert [row.status for each in results for row in each.rows] == ["pass"] * len(chosen)
        assert profile.failed_batches == 0
        return profile.batches

    assert batches_built(cases, jobs=1) == 1
    cold = entries()
    assert (batches_built(cases[:0:-1], jobs=2), entries()) == (0, cold)
    max(cold, key=lambda path: path.stat().st_size).write_bytes(b"damaged")
    assert batches_built(cases[:1]) == 0
    assert len(entries()) == len(cold) + 2, "the program was built alone, and its time kept"


def test_without_batches_each_program_is_built_alone(device, tmp_path, monkeypatch):
    monkeypatch.setenv("CLVERIFY_CACHE", str(tmp_path))
    cases, folder = cases_of("reorder:input=2x8,3x5"), tmp_path / "binaries"
    joined = rows_of(cases, device, jobs=1)
    before = len(list(folder.iterdir()))
    alone = rows_of(cases, device, jobs=1, batch_builds=False)
    assert len(list(folder.iterdir())) == before + 2 * len(cases)
    assert not_passing(joined + alone) == []
    assert [row.plan for row in joined] == [row.plan for row in alone]


def test_a_compiler_that_dies_on_a_batch_costs_one_row(cpu):
    selector = selector_of((Planted("innocent"), Planted("crashes_the_compiler")))
    (result,) = results_of_cases([COPY], cpu, selector=selector)
    innocent, guilty = result.rows
    assert (innocent.status, guilty.status) == ("pass", "crash")
    assert guilty.message.startswith("build crashed with SIG")
    (warning,) = result.warnings
    assert warning.startswith("a batch build crashed with SIG")


def test_a_failure_that_needs_the_batch_says_so_and_no_macro_leaks(cpu, tmp_path, monkeypatch):
    monkeypatch.setenv("CLVERIFY_CACHE", str(tmp_path))
    kernels = [Planted(fault) for fault in ("redefines", "needs_pi", "wrong_in_a_batch")]
    profile = (pools := Pools()).profile
    (result,) = results_of_cases([COPY], cpu, pools=pools, selector=selector_of(kernels))
    assert (profile.batches, profile.failed_batches) == (1, 0)
    assert [row.status for row in result.rows] == ["pass", "pass", "flaky"]
    assert result.rows[-1].message.endswith("this was in a batch build; built alone, it passed")


def test_a_write_that_jumps_the_guard_zone_is_found(cpu):
    (row,) = rows_of([COPY], cpu, selector=selector_of([Planted("writes_far")]))
    assert (row.status, "wrote 4 bytes beyond the guard zones" in row.message) == ("fail", True)


@pytest.mark.one_driver
def test_each_run_of_a_slow_kernel_gets_a_time_limit_of_its_own(cpu, monkeypatch):
    replies, ask = [], WorkerProcess.ask

    def overheard(*arguments):
        replies.append(ask(*arguments))
        return replies[-1]

    monkeypatch.setattr(WorkerProcess, "ask", overheard)
    selector = selector_of([Planted("slow")])
    assert not_passing(rows_of([COPY], cpu, selector=selector, patterns=["small"], repeats=4)) == []
    assert replies.count(Announcement(Stage.RUN, 0)) == 6


def test_cases_that_share_a_reference_keep_their_own_verdicts(device):
    # This kernel copies memory as it lies, which is right only where the layouts agree.
    cases = cases_of("reorder:input=3x5:layout=bf,fb:out_layout=bf,fb")
    rows = rows_of(cases, device, selector=selector_of([Planted("copies")]), jobs=1)
    assert len({case.logical for case in cases}) == 1
    assert [(row.case, row.status, row.time_us is None) for row in rows] == [
        (case.id, "pass", False) if case.layout == case.out_layout else (case.id, "fail", True)
        for case in cases
    ]


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ("overruns", "wrote up to 128 bytes past the end of output"),
        ("changes_input", "changed 1 of the elements of input, an input; the first at offset 5"),
        ("reads_output", "depends on what padding, scratch or outputs held before"),
    ],
)
def test_a_plan_too_large_to_stage_gets_the_same_memory_checks(cpu, fault, finding):
    cases = [COPY, parse_case("reorder:input=600x500")]
    selector = selector_of([Planted(fault)])
    rows = rows_of(cases, cpu, selector=selector, patterns=["small"])
    assert [(row.status, finding in row.message) for row in rows] == [("fail", True)] * 2


def test_layouts_and_padding_change_neither_data_nor_result():
    families = defaultdict(list)
    padded = "convolution:input=2x3x5x4:filters=2:window=2x2:in_pad=0,1:out_pad=0,2"
    for case in cases_of("smoke", padded):
        families[case.logical].append(case)
    assert len(families[cases_of(padded)[0].logical]) == 4
    for first, *others in families.values():
        for other in others:
            for mine, theirs in zip(first.patterns(), other.patterns(), strict=True):
                inputs = first.generate(mine, 0)
                np.testing.assert_equal(other.generate(theirs, 0), inputs)
                np.testing.assert_equal(
                    *(
                        [
                            (name, region, vars(interval))
                            for name, region, interval in op.expected(inputs)
                        ]
                        for op in (first, other)
                    )
                )


@pytest.mark.parametrize("layout", ["bfyx", "byxf", "bfyx_f16"])
@pytest.mark.parametrize("padding", ["0", "0x0x1x1"])
def test_a_packed_input_counts_against_memory_only_if_it_is_a_copy(layout, padding):
    op = parse_case(f"reorder:input=2x3x4x5:layout={layout}:in_pad={padding}")
    tensor, values = op.tensors["input"], np.zeros(op.input, np.float32)
    assert is_packed_in_place(tensor) == np.shares_memory(pack(values, tensor, 0), values)


def test_layouts_that_do_not_fit_in_memory_together_run_apart(cpu):
    cases = cases_of("reorder:input=300x300:out_layout=bf,fb")
    plans = tuple(plan_of(case, "reorder_ref", cpu) for case in cases)
    job = Job(cases[0], plans, ("small",), 0, timing_rounds=0, laid_out=tuple(cases))
    pool = Pool(cpu, 1, WORKER_BYTES + host_bytes(job, cpu.capabilities) - 1, None)
    (outcomes,) = map_on(pool, lambda supervisor, job: run_job(supervisor, job), [job])
    assert len(outcomes) == 2
    assert_right(outcomes)


def dealt(cases, workers, abreast=1):
    select = partial(choose_kernels, device=RECORDED["intel_cpu"], settings=Settings())
    return [
        [[cases.index(choice.op) for choice in family] for family in chunk.families]
        for chunk in chunks(cases, select, workers, abreast)
    ]


def test_chunks_share_out_every_case_and_keep_layouts_together():
    small = cases_of("reorder:input=2x8,3x5", "reorder:input=2x8,3x5:out_layout=fb")
    assert dealt(small, 1) == [[[0, 2], [1, 3]]]
    assert dealt(small, 2) == [[[0, 2]], [[1, 3]]]
    assert dealt(small, 4) == [[[0]], [[2]], [[1]], [[3]]]
    large = cases_of("reorder:input=4000x4000,5000x4000:out_layout=bf,fb")
    assert dealt(large, 1) == dealt(large, 4) == [[[0, 1]], [[2, 3]]]


def test_chunks_that_are_built_at_the_same_time_get_neighbouring_cases():
    cases = cases_of("reorder:input=2x1,2x2,2x3,2x4,2x5")
    assert dealt(cases, 2, abreast=2) == [[[0], [2], [4]], [[1], [3]]]


def test_a_watchdog_serves_one_wait_after_another():
    barked = Event()
    watchdog = Watchdog(barked.set)
    watchdog.start(600)
    assert not watchdog.stop()
    watchdog.start(0.01)
    assert barked.wait(30)
    assert watchdog.stop()
    watchdog.start(600)
    assert not watchdog.stop()
    watchdog.close()


def test_a_variant_may_be_named_without_its_later_fields():
    settings = Settings(kernels=["softmax_cooperative"], variant="loads=4,group=256")
    (chosen,) = choose_kernels(
        parse_case("softmax:input=3x4000"), RECORDED["nvidia_h200"], settings
    ).first
    assert chosen.variant == "group=256,loads=4,spread=1"
