"""What exploring reaches, from nothing but what an implementation accepts."""

from functools import cache
from itertools import product
from math import prod

import pytest

from clverify.harness import api
from clverify.harness.cases.exploring.design import cost, explored_cases
from clverify.harness.cases.exploring.hints import of_opencl, of_python
from clverify.harness.cases.exploring.search import NothingAcceptedError
from clverify.harness.cases.exploring.space import DEFAULT, Space
from clverify.harness.results.reach import Reach

PLAIN = {
    "dtype": ["f32"],
    **dict.fromkeys(("layout", "out_layout", "out_dtype", "in_pad", "out_pad"), (DEFAULT,)),
    "activation": ["none"],
}


@cache
def cases_of(op, accepts, budget=None):
    def refusal(case):
        return None if accepts(case) else "refused"

    space = Space(op=op, refusal=refusal, allowed=PLAIN, hints=of_python(accepts))
    cases = explored_cases(space, budget)
    assert all(map(accepts, cases))
    return cases


def any_case(op):
    return True


def tiled_product(op):
    rows, columns = op.output_shape[-2:]
    is_plain = len(op.input) == 2 and op.transpose == "b" and len(op.input_shapes) == 2
    return is_plain and rows % 128 == 0 and columns % 64 == 0 and op.terms % 24 == 0


def one_convolution(op):
    if len(op.input) != 4 or op.window != (3, 3) or op.stride != (2, 2) or op.parts != 1:
        return False
    if op.padding.lower != (1, 1) or op.padding.upper != (1, 1) or op.dilation != (1, 1):
        return False
    is_square = op.input[2] == op.input[3] and op.input[2] % 14 == 0
    return is_square and op.input[1] % 16 == 0 and op.filters % 48 == 0 and op.bias == "none"


def one_layer_norm(op):
    return len(op.input) == 3 and op.count == 768 and op.scale_shift == "yes" and op.axis == "x"


def short_softmax(op):
    return len(op.input) == 2 and op.axis == "f" and op.classes <= 1500


def side_by_side(op):
    return len(op.input) == 2 and op.axis == "f"


@pytest.mark.parametrize("op", [api.Softmax, api.Gemm, api.Convolution])
def test_each_size_goes_alone_past_each_rung(op):
    cases = cases_of(op, any_case)
    for name in cases[0].named_sizes:
        reached = [case.named_sizes.get(name, 0) for case in cases]
        for low, high in ((256, 1024), (1024, 4096), (4096, 65536), (65536, 2**31)):
            assert any(low < size <= high for size in reached), (name, low)


@pytest.mark.parametrize("accepts", [any_case, tiled_product])
def test_all_sizes_of_a_product_go_large_together(accepts):
    sizes = ((*op.output_shape[-2:], op.terms) for op in cases_of(api.Gemm, accepts))
    assert max(map(min, sizes)) > 1024


@pytest.mark.parametrize(
    ("op", "accepts", "size", "least"),
    [
        (api.Gemm, tiled_product, "depth", 65536),
        pytest.param(api.Convolution, one_convolution, "features", 4096, marks=pytest.mark.long),
        (api.Mvn, one_layer_norm, "sets", 4096),
        (api.Softmax, short_softmax, "classes", 1500),
    ],
)
def test_a_narrow_implementation_is_taken_to_its_limits(op, accepts, size, least):
    cases = cases_of(op, accepts)
    assert len(cases) > 30
    assert max(case.named_sizes[size] for case in cases) >= least


@pytest.mark.every_python
def test_a_key_varies_even_where_few_cases_are_taken():
    assert len({case.epsilon for case in cases_of(api.Mvn, one_layer_norm)}) >= 3


def test_each_count_of_inputs_meets_each_remainder():
    cases = cases_of(api.Concatenation, side_by_side)
    met = {(len(op.input_shapes), op.input[1] % 4 == 0) for op in cases}
    assert met >= set(product(range(2, 10), (False, True)))


def test_the_numbers_in_the_code_get_cases_on_both_sides():
    def special_at_a_size(op):
        return len(op.input) == 2 and op.axis == "f" and op.input[0] != 777

    classes = {op.classes for op in cases_of(api.Softmax, special_at_a_size)}
    assert classes >= {776, 777, 778}


def test_the_budget_sets_the_cost_and_nothing_else_changes_the_cases():
    small, usual = cases_of(api.Softmax, any_case, 10), cases_of(api.Softmax, any_case)
    assert sum(map(cost, small)) < 10 < sum(map(cost, usual)) < 120
    assert max(op.classes for op in small) > 65536
    assert cases_of.__wrapped__(api.Softmax, any_case, 10) == small
    assert max(prod(op.input) for op in usual) > 2**24


@pytest.mark.every_python
def test_the_furthest_refusal_is_told_when_nothing_is_taken():
    def refusal(op):
        if op.axis != "y":
            return "it goes along y"
        return "it takes nothing" if op.classes else None

    with pytest.raises(NothingAcceptedError, match="it takes nothing"):
        explored_cases(Space(op=api.Softmax, refusal=refusal, allowed=PLAIN), None)


def test_hints_come_from_code_and_not_from_comments():
    source = "#define TILE 48 // was 96\nfloat8 x = vload8(0x20, p) * 1.5f; int n = 1 << 12;"
    assert of_opencl(source).integers == (8, 12, 32, 48, 4096)


def test_the_summary_says_what_was_reached_and_where_that_is_little():
    reach = Reach.of("norm", [api.parse_case(f"mvn:input={n}x8:epsilon={n}") for n in (1, 2, 3000)])
    assert "sets 1 to 3,000; rank 2; groups 1; axis f; epsilon 3 values" in str(reach)
    assert "; residual no; dtype f32" in str(reach)  # `bias` and `sum` need a residual
    assert list(reach.warnings()) == [
        "little was reached: norm has only 3 cases",
        "little was reached: norm was never tried past values in a set 8",
    ]
