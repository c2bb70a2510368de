"""The paths of the exact kernels and of `reduce` that small random cases do not take."""

from dataclasses import replace

import pytest
from built_in import parse_case, selector_of
from recorded import H200
from running import assert_plans_right, plan_of, with_capabilities

from clverify.device.kernels.reduce.reduce_ref import ReduceRef
from clverify.device.select.selector import Selector

MANY = "concatenation:dtype=i16:input=" + "+".join(f"2x{1 + n % 4}" for n in range(601))


def test_601_inputs_fit_the_smallest_limit_on_arguments():
    (plan,) = (each.plan for each in Selector().select(parse_case(MANY), H200) if each.plan)
    assert max(len(launch.arguments) for launch in plan.launches) * 8 <= 1024
    passed = {name for launch in plan.launches for name in launch.arguments}
    assert passed == {buffer.name for buffer in plan.buffers}


@pytest.mark.long
def test_601_inputs_are_joined(device):
    op = parse_case(MANY)
    assert_plans_right(op, [plan_of(op, "concatenation_copies", device)], device)


@pytest.mark.parametrize(
    "case",
    [
        "reduce:input=2x10x8200:axes=fx:mode=argmax:ties=last:dtype=f16",
        "reduce:input=600x140:axes=b:dtype=i32:out_dtype=i64:mode=l1",
    ],
)
@pytest.mark.one_driver
def test_slices_with_the_work_sizes_of_a_gpu(case, device):
    op, gpu = parse_case(case), with_capabilities(device, kind="gpu", compute_units=132)
    plan = plan_of(op, "reduce_cooperative", gpu)
    assert len(plan.launches) == 2
    assert_plans_right(op, [plan], device)


def test_a_reordered_input_keeps_its_wide_integers(device):
    op = parse_case("reduce:input=5x9:dtype=i64:layout=fb")
    narrower = ReduceRef()
    narrower.key = replace(narrower.key, layouts=("bf",), out_layouts=("fb",))
    (chosen,) = selector_of([narrower], reorder_inputs=True).select(op, device.capabilities)
    assert chosen.reorders
    assert_plans_right(op, [chosen.plan], device)
