from made_runs import row

from clverify.harness.results.findings import findings_of

UNWRITTEN = "pattern small: output is wrong at 1 of 9 elements; never written (the fill value)"
ROUNDED = "pattern ties: output is wrong at 5 of 9 elements; all one i8 step off"
PANIC = "build crashed with SIGABRT\nthread 'main' panicked at 'None', program.rs:{}"


def failure(kernel, message, size=8, status="fail", **fields):
    case = f"reorder:input=2x{size}"
    return row(kernel, status, case, message=message, replay=f"clverify run {case}", **fields)


def test_one_fault_is_one_finding_with_its_smallest_case():
    rows = [failure("a", UNWRITTEN, n, dtype=t) for n in (99, 7, 33) for t in ("f32", "f16")]
    (finding,) = findings_of([*rows, row("a"), failure("b", UNWRITTEN, expected="known")])
    assert finding.title == "a: gives wrong values"
    assert finding.extent == "6 rows on intel (f16, f32; bf)"
    assert finding.triage == "clverify triage reorder:input=2x7 --out triage"


def test_other_kernels_symptoms_and_looks_are_other_findings():
    rows = [
        failure("a", UNWRITTEN),
        failure("a", ROUNDED, dtype="i8"),
        failure("a", f"{UNWRITTEN}\nwrote up to 4 bytes past the end of output"),
        failure("a", "run crashed with SIGSEGV", status="crash"),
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
    rows = [failure(name, PANIC.format(n), status="crash") for n, name in enumerate("ab")]
    other = failure("c", "build crashed with SIGABRT\nLLVM ERROR: cannot select", status="crash")
    titles = [each.title for each in findings_of([other, *rows])]
    assert titles == ["a, b: crashes the compiler", "c: crashes the compiler"]
