"""The kernels that keep clDNN's names also keep its work sizes, priorities and JIT flags."""

import pytest
from built_in import parse_case
from recorded import H200, RECORDED
from running import assert_plans_right, with_capabilities

from clverify.device.kernel import Priority
from clverify.device.select.selector import Selector

ONE_BY_ONE, SOFTMAX = "convolution_bfyx_1x1", "softmax_items_class_optimized"
BLOCKED = "convolution:input=3x24x5x7:window=1:layout=bf8_xy16"
INTEGER_DOT = "cl_khr_integer_dot_product"


def candidate_of(kernel, case, capabilities=H200):
    candidates = Selector().select(parse_case(case), capabilities)
    return next(candidate for candidate in candidates if candidate.kernel == kernel)


@pytest.mark.parametrize(
    ("kernel", "case", "priority", "global_size", "local_size", "flags"),
    [
        (ONE_BY_ONE, f"{BLOCKED}:filters=20", "P2", (3, 32, 3), (1, 16, 1), {"LEFTOVERS": 1}),
        (ONE_BY_ONE, f"{BLOCKED}:filters=48", "P2", (3, 48, 3), (1, 16, 1), {"LEFTOVERS": None}),
        (SOFTMAX, "softmax:input=2x37x3x5", "P7", (5, 48, 2), (1, 16, 1), {"LEFTOVERS": 5}),
        (
            SOFTMAX,
            "softmax:input=2x3x4x5x32:axis=x",
            "P7",
            (20, 48, 2),
            (1, 16, 1),
            {"LEFTOVERS": 0},
        ),
        (SOFTMAX, "softmax:input=2x3x4x5x6:axis=y", "LAST", (24, 48, 2), (1, 16, 1), {}),
        (
            SOFTMAX,
            "softmax:input=2x3x4x5x6:axis=z",
            "LAST",
            (30, 48, 2),
            (1, 16, 1),
            {"WORKITEMS_PER_CLASSES": 16},
        ),
        (
            "batch_norm_ref",
            "batch_norm:input=100x3x2x2:epsilon=0.5",
            "P9",
            (100, 3, 1),
            (25, 1, 1),
            {"EPSILON": 0.5, "FORWARD": None},
        ),
        (
            "batch_norm_ref",
            "batch_norm:input=37x3:inv_var=yes",
            "P9",
            (37, 3, 1),
            (1, 1, 1),
            {"FORWARD": 1},
        ),
        (
            "fully_connected_grad_input_ref",
            "fully_connected_grad_input:input=4x9x3x5:outputs=2",
            "LAST",
            (36, 5, 3),
            (18, 1, 1),
            {},
        ),
    ],
)
def test_dispatch(kernel, case, priority, global_size, local_size, flags):
    candidate = candidate_of(kernel, case)
    (step,) = candidate.dispatch.steps
    assert (step.global_size, step.local_size) == (global_size, local_size)
    assert candidate.priority is Priority[priority]
    assert {name: candidate.dispatch.constants.get(name) for name in flags} == flags


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("input=1x8x4x4:window=2", "not 1x1"),
        ("input=1x8x4x4:window=1:stride=2", "stride"),
        ("input=1x8x4x4:window=1:padding=1", "pads"),
        ("input=1x8x4x4:window=1:in_pad=0x0x0x1", "memory padding"),
        ("input=1x8x4x5:window=1", "Y*X = 16"),
        ("input=1x9x4x4:window=1", "F a multiple of 8"),
        ("input=1x8x4x4:window=1:groups=2", "does not support groups"),
        ("input=1x8x4x4:window=1:out_layout=byxf", "out_layout byxf is not supported"),
    ],
)
def test_what_the_1x1_convolution_refuses(keys, reason):
    assert reason in candidate_of(ONE_BY_ONE, f"convolution:filters=4:{keys}").reason


@pytest.mark.parametrize(
    ("name", "provider"),
    [("intel_cpu", "INTEL"), ("nvidia_h200", "PTX"), ("pocl_cpu", "LOCAL"), ("oclgrind", "LOCAL")],
)
def test_sub_groups_come_from_what_the_device_has(name, provider):
    case = "convolution:input=1x16x4x4:filters=16:window=3:layout=bfyx_f16"
    dispatch = candidate_of("convolution_bfyx_f16", case, RECORDED[name]).dispatch
    assert dispatch.constants["SUB_GROUPS"] == provider


def plans_with_and_without(device, extensions, kernel, case, constant):
    """The kernel's plans for the device as it is and stripped, by the constant's value."""
    kept = tuple(name for name in device.capabilities.extensions if name not in extensions)
    stripped = with_capabilities(device, extensions=kept, compute_capability=0)
    return {
        (variant.dispatch.constants[constant], variant.variant): variant.plan
        for each in (device, stripped)
        for variant in Selector().variants(parse_case(case), each.capabilities, kernel)
    }


def test_has_driver_problems_is_right_both_ways(device):
    case = "softmax:input=3x37x2"
    with_dot = {"extensions": (INTEGER_DOT,), "version": "OpenCL 3.0", "compute_capability": 0}
    candidates = [
        candidate_of(SOFTMAX, case, with_capabilities(device, **facts).capabilities)
        for facts in (with_dot, with_dot | {"extensions": ()})
    ]
    assert [c.dispatch.constants["HAS_DRIVER_PROBLEMS"] for c in candidates] == [True, False]
    assert_plans_right(parse_case(case), [c.plan for c in candidates], device)


def test_sub_groups_are_right_natively_and_in_local_memory(device):
    case = "softmax:input=3x37x2"
    extensions = ("cl_intel_subgroups", "cl_khr_subgroups")
    plans = plans_with_and_without(device, extensions, SOFTMAX, case, "SUB_GROUPS")
    assert any(provider == "LOCAL" for provider, _ in plans)
    assert_plans_right(parse_case(case), plans.values(), device)


def test_khronos_sub_groups_are_right(device):
    # A driver with Intel's extension has Khronos's functions too, whether or not it says so.
    if not {"cl_intel_subgroups", "cl_khr_subgroups"} & set(device.capabilities.extensions):
        pytest.skip("the driver has no sub-groups")
    case = "convolution:input=1x18x2x9:filters=17:window=2:layout=bfyx_f16"
    khronos = with_capabilities(device, extensions=("cl_khr_subgroups",)).capabilities
    candidate = candidate_of("convolution_bfyx_f16", case, khronos)
    assert candidate.dispatch.constants["SUB_GROUPS"] == "KHRONOS"
    assert_plans_right(parse_case(case), [candidate.plan], device)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_packed_products_are_right_with_and_without_the_instruction(dtype, device):
    case = f"fully_connected:input=1x70:outputs=9:dtype={dtype}:quant=channel:layout=byxf_af32"
    kernel = "fully_connected_mmad"
    plans = plans_with_and_without(device, [INTEGER_DOT], kernel, case, "INTEGER_DOT")
    assert any(provider == "NONE" for provider, _ in plans)
    assert_plans_right(parse_case(case), plans.values(), device)
