"""Faults that a comparison of one run's values does not show."""

from dataclasses import replace

from built_in import parse_case, selector_of
from planted import Planted
from running import edited, outcomes_of, plan_of, rows_of

from clverify.device.kernels.softmax.softmax_ref import SoftmaxRef
from clverify.device.plan import Program
from clverify.harness.engine.checking import CaseCheck
from clverify.harness.engine.pools import Pools
from clverify.harness.engine.settings import Settings
from clverify.reference.bounds.arithmetic import Arithmetic

COPY = parse_case("reorder:input=2x8")


def row_of(kernel, device, op=COPY, **settings):
    (row,) = rows_of([op], device, selector=selector_of([kernel]), **settings)
    return row


def test_a_changed_input_fails_though_the_output_is_right(cpu):
    row = row_of(Planted("changes_input"), cpu)
    assert row.status == "fail"
    assert row.message.splitlines()[0] == (
        "pattern small: changed 1 of the elements of input, an input; the first at offset 5"
    )


def test_the_second_poison_shows_a_kernel_that_reads_its_output(cpu):
    row = row_of(Planted("reads_output"), cpu, patterns=("small",))
    assert row.status == "fail"
    assert row.message.splitlines()[0] == (
        "pattern small: the result depends on what padding, scratch or outputs held before: "
        "output changes at 2 of 16 elements, only the last feature"
    )


def test_an_overrun_is_measured_in_bytes(device):
    op = parse_case("reorder:input=1x5:dtype=f16")
    overrun = "if (item == 4) STORE(output, 5, 0.1f); float value ="
    plan = edited(
        plan_of(op, "reorder_ref", device), "float value = LOAD(input", f"{overrun} LOAD(input"
    )
    (outcome,) = outcomes_of(op, [plan], device)
    assert outcome.failures["small"] == "wrote up to 2 bytes past the end of output"


def test_unused_slots_of_a_block_must_be_zero(device):
    op = parse_case("reorder:input=2x85x3x3:dtype=i8:out_layout=byxf_af32")
    plan = plan_of(op, "reorder_ref", device)
    intact, dirty = outcomes_of(op, [plan, edited(plan, "STORE(output, offset, 0.0f)", "")], device)
    assert intact.failures == {}
    assert dirty.failures["small"].splitlines()[0] == (
        "198 of the slots that fill out the blocks of output do not hold zero"
    )


def row_of_counting(change, device, arithmetic=Arithmetic.STANDARD, **settings):
    """The row of a softmax that applies `change` to its results on every seventh run."""
    op = parse_case("softmax:input=1x4")
    (candidate,) = selector_of([SoftmaxRef()]).select(op, device.capabilities)
    plan = edited(candidate.plan, "float total = 0.0f;", "float total = 0.0f; ++runs;")
    plan = edited(plan, "- top) / total;", f"- top) / total * (runs % 7 ? 1.0f : {change});")
    # Only OpenCL C 2 has variables that outlast a launch.
    program = Program(f"__global int runs;\n{plan.programs[-1].source}", ("-cl-std=CL2.0",))
    candidate = replace(candidate, plan=replace(plan, programs=(program,)), arithmetic=arithmetic)
    chosen = Settings(patterns=("normal",), **settings)
    with Pools().supervisor(device, chosen) as supervisor:
        return CaseCheck(op, device, chosen, supervisor).run([candidate])[0].row


WITHIN_THE_BOUND = "1.0f + FLT_EPSILON"


def test_runs_that_differ_are_flaky_even_within_the_bound(cpu):
    row = row_of_counting(WITHIN_THE_BOUND, cpu)
    assert (row.status, row.time_us) == ("flaky", None)
    assert "two runs on the same data differ: output changes at 4 of 4 elements" in row.message


def test_repeats_sets_how_long_a_rare_fault_is_waited_for(cpu):
    assert row_of_counting("2.0f", cpu, repeats=4).status == "pass"
    row = row_of_counting("2.0f", cpu, repeats=6)
    assert row.status == "flaky"
    assert row.replay.endswith("--pattern normal --repeats 6")


def test_unordered_runs_may_differ_but_each_must_be_right(cpu):
    right = row_of_counting(WITHIN_THE_BOUND, cpu, Arithmetic.UNORDERED)
    assert (right.status, right.arithmetic) == ("pass", ("unordered",))
    wrong = row_of_counting("2.0f", cpu, Arithmetic.UNORDERED)
    assert wrong.status == "flaky"
    assert "another run on the same data was right" in wrong.message
