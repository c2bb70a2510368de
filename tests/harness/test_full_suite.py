import random
from collections import defaultdict
from dataclasses import replace
from itertools import product

import pytest
from built_in import gather, selector_of
from recorded import H200
from running import edited, not_passing, outcomes_of, plan_of, rows_of

from clverify.device.kernels.catalogue import KERNELS
from clverify.device.kernels.softmax.softmax_ref import SoftmaxRef
from clverify.device.key import Feature, required_values
from clverify.device.select.registry import BUILT_IN
from clverify.device.select.reorders import adapted
from clverify.device.select.selector import Selector
from clverify.harness.cases.overrides import Overrides
from clverify.harness.cases.suites.full import boundary_cases, generate

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def full():
    return gather(["full"], Overrides()).cases


def unreached(kernels, cases):
    """By kernel, the claims of its key that no case for which it is eligible puts to the test."""
    reached, by_name = defaultdict(set), {kernel.name: kernel for kernel in kernels}
    for op in cases:
        for candidate in selector_of(kernels, reorder_inputs=False).select(op, H200):
            if candidate.eligible:
                seen = adapted(op, by_name[candidate.kernel].key)
                reached[candidate.kernel] |= {*required_values(seen), *seen.required_features()}
                reached[candidate.kernel] |= {(seen.dtype, seen.layout), ("layout", seen.layout)}
    missing = {}
    for kernel in kernels:
        key = kernel.key
        claims = {(name, value) for name, values in key.values.items() for value in values}
        claims |= {*key.feature_names, *product(key.dtypes, key.layouts)}
        missing[kernel.name] = claims - reached[kernel.name]
    return {name: claims for name, claims in missing.items() if claims}


def test_every_claim_of_every_kernel_is_reached(full):
    assert unreached(KERNELS, full) == {}


def test_a_claim_that_no_case_can_reach_is_found():
    kernel = SoftmaxRef()
    kernel.key = replace(kernel.key, features=kernel.key.features | Feature.DILATION)
    assert unreached([kernel], generate([kernel], BUILT_IN)) == {"softmax_ref": {"dilation"}}


def test_the_suite_follows_a_kernels_key_and_block_sizes():
    kernel = SoftmaxRef()
    kernel.key = replace(kernel.key, layouts=("bf", "bs_f_bsv8_af8"))
    kernel.boundaries = {"input=2x{}": (24,)}
    cases = list(generate([kernel], BUILT_IN))
    assert {op.input[1] for op in cases} == {23, 24, 25, 60}
    assert {(op.dtype, op.layout) for op in cases} == {
        *product(kernel.key.dtypes, kernel.key.layouts)
    }


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_every_boundary_shape_is_there(kernel, full):
    shapes = {(op.input, op.output_shape) for op in full if isinstance(op, kernel.op)}
    wanted = {(op.input, op.output_shape) for op in boundary_cases(kernel, BUILT_IN)}
    assert wanted
    assert wanted <= shapes


def taken_by(kernel, cases, device):
    return (op for op in cases if any(Selector().variants(op, device.capabilities, kernel)))


def test_a_seeded_slice_passes(full, device):
    shuffled = random.Random(0).sample(full, len(full))
    cases = []
    # The plain kernels go last, since the others' cases mostly reach them too.
    for kernel in sorted(KERNELS, key=lambda kernel: kernel.name.endswith("_ref")):
        if not any(taken_by(kernel.name, cases, device)):
            cases.append(next(taken_by(kernel.name, shuffled, device)))
    rows = rows_of(cases, device)
    assert {row.kernel for row in rows} == {kernel.name for kernel in KERNELS}
    assert not_passing(rows) == []


@pytest.mark.parametrize(
    ("kernel", "suspect", "old", "new"),
    [
        pytest.param(
            "convolution_imad",
            lambda op: op.quant == "channel" and op.parts > 1,
            "WEIGHTS_SCALE_SIZE > 1 ? feature",
            "WEIGHTS_SCALE_SIZE > 1 ? feature % FILTERS_PER_GROUP",
            id="factors counted within a group",
        ),
        pytest.param(
            "fully_connected_imad",
            lambda op: op.calibration and op.activation,
            "value *= LOAD(output_scale,",
            "value = ACTIVATE(0.0f) + (value - ACTIVATE(0.0f)) * LOAD(output_scale,",
            id="activation after the output's factor",
        ),
        pytest.param(
            "fully_connected_mmad",
            lambda op: op.layout == "byxf_af32" and op.input[1] > 32 and any(op.in_pad.lower),
            "- INPUT_OFFSET);",
            ");",
            id="offset added again for each slice",
        ),
    ],
)
def test_faults_that_need_several_values_together_are_caught(
    kernel, suspect, old, new, full, device
):
    assert any(
        outcomes_of(op, [edited(plan_of(op, kernel, device), old, new)], device)[0].failures
        for op in filter(suspect, taken_by(kernel, full, device))
    )
