from dataclasses import replace

from made_runs import row

from clverify.device.runtime.faults import Fault, FaultKind, Stage
from clverify.harness.results.diagnosis import Diagnosis, fields_of
from clverify.harness.results.findings import findings_of
from clverify.harness.results.statuses import Status

UNWRITTEN = Fault(FaultKind.WRONG_VALUES, "", signature="never written")
ROUNDED = Fault(FaultKind.WRONG_VALUES, "", signature="all one step off")
OVERRUN, CRASH = Fault(FaultKind.STRAY_WRITE, ""), Fault(FaultKind.CRASH, "")


def failure(kernel, *faults, size=8, stage=Stage.RUN, **fields):
    """Its message says nothing, so that only its fields can place it."""
    status = Status.CRASH if faults[0].kind is FaultKind.CRASH else Status.FAIL
    case, found = f"reorder:input=2x{size}", fields_of(Diagnosis(status, faults, stage))
    return row(kernel, case=case, triage=f"triage {case}", **found | {"message": ""} | fields)


def dying_compiler(kernel, log):
    return failure(kernel, replace(CRASH, log=log), stage=Stage.BUILD)


def test_one_fault_is_one_finding_with_its_smallest_case():
    rows = [failure("a", UNWRITTEN, size=n, dtype=t) for n in (99, 7, 33) for t in ("f32", "f16")]
    (finding,) = findings_of([*rows, row("a"), failure("b", UNWRITTEN, expected="known")])
    assert finding.title == "a: gives wrong values"
    assert finding.extent == "6 rows on intel (f16, f32; bf)"
    assert finding.triage == "triage reorder:input=2x7"


def test_other_kernels_symptoms_and_looks_are_other_findings():
    rows = [
        failure("a", UNWRITTEN),
        failure("a", ROUNDED, dtype="i8"),
        failure("a", UNWRITTEN, OVERRUN),
        failure("a", CRASH),
        failure("b", UNWRITTEN),
    ]
    assert sorted((each.title, each.rows[0].dtype) for each in findings_of(rows)) == [
        ("a: crashes", "f32"),
        ("a: gives wrong values", "f32"),
        ("a: gives wrong values", "i8"),
        ("a: writes out of bounds", "f32"),
        ("b: gives wrong values", "f32"),
    ]


def test_one_complaint_of_a_compiler_is_one_finding_whatever_the_kernel():
    rows = [
        dying_compiler(name, f"thread 'main' panicked at program.rs:{n}")
        for n, name in enumerate("ab")
    ]
    other = dying_compiler("c", "LLVM ERROR: cannot select")
    titles = [each.title for each in findings_of([other, *rows])]
    assert titles == ["a, b: crashes the compiler", "c: crashes the compiler"]
