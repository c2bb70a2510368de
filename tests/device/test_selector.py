from dataclasses import replace
from math import prod

import pytest
from random_cases import random_cases
from recorded import H200, RECORDED

from clverify.device.plan import Plan
from clverify.device.selector import select
from clverify.device.softmax.softmax_ref import SoftmaxRef
from clverify.device.support import Feature, Key
from clverify.harness.cases import parse_case
from clverify.harness.sources import Overrides, gather
from clverify.reference.tensor import FLOATS, DType

TINY = replace(H200, max_group_size=1, max_group_extents=(1, 1, 1), local_bytes=1024)
DEVICES = pytest.mark.parametrize(
    "capabilities", [*RECORDED.values(), TINY], ids=[*RECORDED, "tiny"]
)


def selected(op, capabilities):
    (chosen,) = (c for c in select(op, capabilities) if c.selected)
    return chosen


def reasons(case, capabilities=H200, **kernels):
    return {c.kernel: c.reason for c in select(parse_case(case), capabilities, **kernels)}


@DEVICES
def test_every_eligible_plan_can_be_launched_and_the_plain_kernel_is_one(capabilities):
    for op in random_cases(25):
        candidates = select(op, capabilities)
        assert candidates[0].kernel == f"{op.name}_ref"
        assert candidates[0].eligible
        assert sum(c.selected for c in candidates) == 1
        assert all(c.reason for c in candidates)
        for launch in (launch for c in candidates if c.plan for launch in c.plan.launches):
            assert prod(launch.local_size) <= capabilities.max_group_size
            assert launch.global_size[0] % launch.local_size[0] == 0 < launch.global_size[0]


@DEVICES
def test_resnet50_selects_no_plain_kernel(capabilities):
    for op in gather(["resnet50"], Overrides.parse("f32,f16", batch="1,32")).cases:
        assert not selected(op, capabilities).kernel.endswith("_ref"), op.id


def test_a_gpu_tiles_in_local_memory_and_a_cpu_in_registers():
    op = parse_case("fully_connected:input=64x512:outputs=512")
    assert selected(op, H200).kernel == "fully_connected_local_tiles"
    assert selected(op, RECORDED["intel_cpu"]).kernel == "fully_connected_register_tiles"


def test_limits_of_the_device_are_named():
    case, kernel = "fully_connected:input=64x512:outputs=512", "fully_connected_local_tiles"
    assert reasons(case, TINY)[kernel] == "needs work-groups of 64, but the device allows 1"
    assert (
        "local memory, but the device has 99"
        in reasons(case, replace(H200, local_bytes=99))[kernel]
    )


def test_validation_gives_its_reason():
    found = reasons("convolution:input=1x8x5x5:filters=8:window=3:groups=8")
    assert "one filter in each group" in found["convolution_local_tiles"]


@pytest.mark.parametrize(
    ("claims", "keys", "reason"),
    [
        ({"dtypes": [DType.F32]}, "dtype=f16", "dtype f16 is not supported (it takes f32)"),
        ({"layouts": ["bf"]}, "out_layout=fb", "out_layout fb is not supported (it takes bf)"),
        ({}, "in_pad=0x0x0x1", "does not support pitches"),
        ({}, "out_pad=0x1:activation=relu", "does not support offset, pitches, activation"),
        ({}, "out_dtype=f16", "does not support different types"),
        ({"extensions": ["cl_khr_fp16"]}, "", "the device lacks cl_khr_fp16"),
    ],
)
def test_a_key_says_what_it_lacks(claims, keys, reason):
    kernel = SoftmaxRef()
    kernel.key = Key(**{"dtypes": FLOATS, "features": Feature.BATCHING, **claims})
    assert reasons(f"softmax:input=2x8:{keys}", kernels=[kernel]) == {"softmax_ref": reason}


def test_a_tie_keeps_the_earlier_kernel():
    first, second = SoftmaxRef(), SoftmaxRef()
    second.name = "second"
    found = reasons("softmax:input=2x8", kernels=[first, second])
    assert found["second"] == "ties at LAST with softmax_ref, which is registered first"


def test_plans_are_deterministic_and_survive_json():
    for op, again in zip(random_cases(3), random_cases(3), strict=True):
        plan = selected(op, H200).plan
        assert plan.digest == selected(again, H200).plan.digest
        assert Plan.from_json(plan.to_json()) == plan
        assert "#include" not in plan.programs[0].source


def test_indices_widen_before_they_can_overflow():
    def source(case):
        return selected(parse_case(case), H200).plan.programs[0].source

    assert "#define WIDE_INDEX 0" in source("reorder:input=1024x1024x64")
    assert "#define WIDE_INDEX 1" in source("reorder:input=1024x1024x2048")
