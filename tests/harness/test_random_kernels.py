"""The generator, the tree and its edits, without a device. test_fuzz.py runs the kernels."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice, permutations
from random import Random

import pytest
from made_runs import row, run
from recorded import RECORDED

from clverify.harness.cases.fuzzed import RANDOM, Fuzzed
from clverify.harness.evaluator.evaluation import evaluated
from clverify.harness.evaluator.specimen import Specimen
from clverify.harness.fuzz.drawing import drawn_cases, evaluation_of
from clverify.harness.fuzz.generating.kernels import random_specimen
from clverify.harness.fuzz.generating.style import random_options
from clverify.harness.fuzz.reduction import reduced_specimen
from clverify.harness.fuzz.steering import Steering
from clverify.harness.fuzz.traits import traits_of
from clverify.harness.gate.comparison import Change, compare
from clverify.harness.gate.speed import Rules
from clverify.harness.results.causes import Cause
from clverify.harness.syntax.edits import COARSE_EDITS, FINE_EDITS, tidied
from clverify.harness.syntax.parsing import parsed
from clverify.harness.syntax.printing import printed
from clverify.reference.errors import InputError

DEVICE = replace(
    RECORDED["intel_cpu"], languages=("1.1", "1.2", "2.0", "3.0"), max_image_extents=(99, 99)
)


@pytest.fixture(scope="module")
def specimens():
    return [random_specimen(str(n), DEVICE, random_options(Random(n), DEVICE)) for n in range(150)]


def test_each_is_defined_by_construction_and_reads_back_as_it_was(specimens):
    for specimen in specimens:
        assert Specimen.parse(specimen.text).unit == specimen.unit
        evaluated(specimen)


def test_they_cover_the_idioms_of_neural_networks(specimens):
    wanted = """
        nested_loops downward_loop return break continue private_array unroll vector swizzle half
        stored_half 8_bit 16_bit 64_bit shift local_memory barrier_in_loop barrier_in_branch
        sub_group atomic image helper fast_math
    """
    assert set(wanted.split()) - {trait for each in specimens for trait in traits_of(each)} == set()


def test_a_small_device_gets_only_what_it_has():
    small = replace(
        DEVICE,
        profile="EMBEDDED_PROFILE",
        extensions=(),
        languages=("1.1", "1.2"),
        max_image_extents=(),
        max_group_size=2,
        local_bytes=64,
    )
    for case in islice(drawn_cases(3, RANDOM), 40):
        found = evaluation_of(case, small)
        assert (found.lacking(small), found.specimen.needs) == (None, ())
        assert "64_bit" not in traits_of(found.specimen)


def test_an_id_names_one_kernel():
    case = Fuzzed.named("fuzz:seed=7:random=40")
    assert case == next(islice(drawn_cases(7, None), 40, None))
    assert evaluation_of(case, DEVICE).specimen == evaluation_of(case, DEVICE).specimen


@pytest.mark.parametrize(
    "statement",
    [
        "a = (b - (c - d)) * -(-e) / (f * g);",
        "a = (b ? c : d) ? e++ : (f = g);",
        "a = ((float4)(b, c.xy, 1.0f)).x + (*p)[(d + 1) << 2];",
        "for (i = 0, j = 1; (a || b) && c; ++i, --j)\n        f((a, b), sizeof(int));",
        "if (a) {\n        if (b)\n            c;\n    } else {\n        d;\n    }",
        "#pragma unroll 2\n    do {\n        a;\n    } while (b);",
    ],
)
def test_printing_keeps_the_brackets_that_matter(statement):
    source = f"void f(void)\n{{\n    {statement}\n}}\n"
    assert printed(parsed(source)) == source


def test_tidying_keeps_whatever_has_an_effect():
    helpers = "int take(int* p) { return --*p; } int first(int a, int b) { return a; }"
    body = "int n = 9, a = take(&n), b = atomic_inc(out), c = min(n, 1); *out = first(n, take(&n));"
    unit = parsed(f"{helpers} __kernel void k(__global int* out) {{ {body} }}")
    assert tidied(unit, keeps_parameters=True) == parsed(
        printed(unit).replace("int c = min(n, 1);", "")
    )


def test_no_edit_trips_the_evaluator(specimens):
    """Most are invalid, which it must say and not stumble over."""
    tried = 0
    for specimen in specimens[:12]:
        for edit in {*COARSE_EDITS, *FINE_EDITS}:
            for unit in islice(edit(specimen.unit), 0, 40, 8):
                tried += 1
                with suppress(InputError):
                    evaluated(Specimen.parse(replace(specimen, unit=unit).text), 200)
    assert tried > 200


def test_reduction_keeps_only_what_the_property_needs(specimens):
    def has_it(evaluation):
        return "barrier_in_loop" in traits_of(evaluation.specimen)

    start = evaluated(
        next(s for s in specimens if s.lines > 35 and "barrier_in_loop" in traits_of(s))
    )
    short = reduced_specimen(start, has_it, lambda: True)
    assert (has_it(short), short.specimen.lines <= 10) == (True, True), short.specimen.text


def test_a_cause_is_avoided_while_it_has_had_its_share():
    steering = Steering()
    cause = steering.added(Cause("", ("barrier", "return")))
    steering.count([row(cause.name, "fail")] * 2)
    assert steering.avoided(("barrier", "return", "loop")) == cause
    assert not steering.avoided(("barrier", "loop"))
    steering.count([row()] * 150)
    assert not steering.avoided(("barrier", "return"))


def test_causes_are_told_apart_by_their_traits_and_complaints():
    steering = Steering([Cause("link", ("fast_math", "half", "vector"), "", "no symbol")])
    assert steering.known_as(Cause("", ("fast_math", "half"), "", "no symbol")).name == "link"
    assert steering.suspected(("fast_math", "half"), "", "no symbol").traits[-1] == "vector"
    assert not steering.known_as(Cause("", ("shuffle", "half", "vector"), "", "no symbol"))
    assert not steering.known_as(Cause("", ("fast_math", "half")))


def test_a_cause_that_is_listed_takes_the_same_kernels_in_any_order():
    kernels = [Cause("", tuple(traits)) for traits in ("abcd", "abce", "abc", "ab", "abe")]

    def names(steering, found):
        return {(steering.known_as(each) or steering.added(each)).name for each in found}

    listed = names(first := Steering(), kernels)
    for order in permutations(kernels):
        assert names(Steering(first.causes.values()), order) <= listed
    assert first.added(Cause("", tuple("abc"), "hangs")).name not in listed


def test_a_failure_is_not_put_down_to_a_cause_with_another_symptom_or_no_traits():
    steering = Steering([Cause("loop", ("loop",), "hangs"), Cause("plain", (), "crashes")])
    assert steering.suspected(("loop", "branch"), "hangs", "").name == "loop"
    assert not steering.suspected(("loop", "branch"), "crashes", "")


def test_a_mended_fault_is_fixed_in_a_comparison_and_nothing_is_lost():
    def fuzzed(*results):
        rows = (row(*each) for each in results)
        return run(*(replace(r, op="fuzz", case=f"fuzz:{n}") for n, r in enumerate(rows)))

    old = fuzzed(("barrier", "fail"), ("random", "pass"))
    new = fuzzed(("random", "pass"), ("loop", "skipped"))
    assert [each.change for each in compare(old, new, Rules()).differences] == [Change.FIXED]
