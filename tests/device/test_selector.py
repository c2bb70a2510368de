import os
import subprocess
import sys
from dataclasses import replace
from math import prod
from operator import attrgetter
from pathlib import Path

import pytest
from built_in import gather, is_plain, parse_case, random_case, random_cases, selector_of
from hypothesis import given, settings
from hypothesis import strategies as st
from recorded import H200, RECORDED

from clverify.device.codegen import jit
from clverify.device.kernels.catalogue import KERNELS
from clverify.device.kernels.fully_connected_grad_weights.grad_weights_ref import GradWeightsRef
from clverify.device.kernels.softmax.softmax_ref import SoftmaxRef
from clverify.device.key import Feature, Key
from clverify.device.plan import Plan
from clverify.device.select.selector import Selector
from clverify.harness.cases.overrides import Overrides
from clverify.reference.ops.catalogue import OPS
from clverify.reference.ops.fully_connected import FullyConnected
from clverify.reference.tensors.dtypes import FLOATS, DType

TINY = replace(H200, max_group_size=1, max_group_extents=(1, 1, 1), local_bytes=1024)
DEVICES = pytest.mark.parametrize(
    "capabilities", [*RECORDED.values(), TINY], ids=[*RECORDED, "tiny"]
)


def selected(op, capabilities):
    (chosen,) = (c for c in Selector().select(op, capabilities) if c.selected)
    return chosen


def reasons(case, capabilities=H200, **options):
    selector = selector_of(options.pop("kernels", KERNELS), **options)
    return {c.kernel: c.reason for c in selector.select(parse_case(case), capabilities)}


def assert_launchable(candidate, device):
    plan = candidate.plan
    buffers = {buffer.name for buffer in plan.buffers}
    for_hopper = device.compute_capability == 90 and plan.kernel.endswith("_tensor_tiles")
    assert candidate.dispatch.local_bytes <= (227 * 1024 if for_hopper else device.local_bytes)
    for launch in plan.launches:
        assert prod(launch.local_size) <= device.max_group_size
        assert len(launch.global_size) == len(launch.local_size) <= 3
        sizes = zip(launch.global_size, launch.local_size, device.max_group_extents, strict=False)
        assert all(0 < local <= most and total > 0 == total % local for total, local, most in sizes)
        assert {each for each in launch.arguments if isinstance(each, str)} <= buffers
        assert launch.entry_point[-11:] in plan.programs[launch.program].source


@DEVICES
def test_every_eligible_plan_can_be_launched_and_the_plain_kernel_is_one(capabilities):
    for op in random_cases(20):
        candidates = Selector().select(op, capabilities)
        assert candidates[0].kernel == f"{op.name}_ref"
        assert any(c.eligible and is_plain(c.kernel) for c in candidates), op.id
        assert sum(c.selected for c in candidates) == 1
        assert all(c.reason and not c.broken for c in candidates)
        for candidate in filter(attrgetter("eligible"), candidates):
            assert_launchable(candidate, capabilities)


@settings(max_examples=150)
@given(
    st.builds(random_case, st.sampled_from(list(OPS)), st.integers(0, 10_000)),
    st.builds(
        replace,
        st.sampled_from(list(RECORDED.values())),
        max_group_size=st.sampled_from([1, 8, 24, 64, 192, 1024]),
        max_group_extents=st.sampled_from([(1024, 1024, 64), (1024, 1, 1), (48, 48, 48)]),
        local_bytes=st.sampled_from([1024, 16384, 49152]),
    ),
    st.sampled_from([None, False, True]),
)
def test_every_variant_can_be_launched_whatever_the_limits(op, capabilities, reorder_inputs):
    variants = list(Selector(reorder_inputs=reorder_inputs).variants(op, capabilities))
    assert variants
    for variant in variants:
        assert not variant.broken, variant.reason
        assert_launchable(variant, capabilities)


@DEVICES
def test_resnet50_selects_no_plain_kernel(capabilities):
    for op in gather(["resnet50"], Overrides.parse("f32,f16", batch="1,32")).cases:
        assert not selected(op, capabilities).kernel.endswith("_ref"), op.id


def test_a_gpu_tiles_in_local_memory_and_a_cpu_in_registers():
    op = parse_case("fully_connected:input=64x512:outputs=512")
    assert selected(op, H200).kernel == "fully_connected_local_tiles"
    assert selected(op, RECORDED["intel_cpu"]).kernel == "fully_connected_register_tiles"


def test_a_gpu_takes_packed_dots_and_a_cpu_register_tiles():
    op = parse_case("fully_connected:input=64x512:outputs=512:dtype=i8:layout=byxf_af32")
    assert selected(op, H200).kernel == "fully_connected_mmad"
    assert selected(op, RECORDED["intel_cpu"]).kernel == "fully_connected_register_tiles"


@pytest.mark.parametrize(("shape", "kernel"), [("9x64x8x8", "tiled"), ("9999x2x1x2", "ref")])
def test_only_large_planes_are_transposed_in_tiles(shape, kernel):
    op = parse_case(f"reorder:input={shape}:out_layout=byxf")
    assert selected(op, H200).kernel == f"reorder_{kernel}"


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
        ({}, "in_pad=0x0x0x1", "does not support pitches; it would take a reordered input"),
        ({}, "out_pad=0x1:activation=relu", "does not support offset, pitches, activation"),
        ({}, "out_dtype=f16", "does not support different types"),
        ({"extensions": ["cl_khr_fp16"]}, "", "the device lacks cl_khr_fp16"),
    ],
)
def test_a_key_says_what_it_lacks(claims, keys, reason):
    kernel = SoftmaxRef()
    kernel.key = Key(**{"dtypes": FLOATS, "features": Feature.BATCHING | Feature.AXIS_F, **claims})
    assert reasons(f"softmax:input=2x8:{keys}", kernels=[kernel]) == {"softmax_ref": reason}


def test_a_tie_keeps_the_earlier_kernel():
    first, second = SoftmaxRef(), SoftmaxRef()
    second.name = "second"
    found = reasons("softmax:input=2x8", kernels=[first, second])
    assert found["second"] == "ties at LAST with softmax_ref, which is registered first"


def test_every_input_is_checked_against_the_key():
    kernel = GradWeightsRef()
    kernel.key = replace(kernel.key, layouts=["bfyx"])
    # The first input is in bfyx, and the gradient beside it in bf.
    found = reasons("fully_connected_grad_weights:input=2x3x4x5:outputs=6", kernels=[kernel])
    assert found == {kernel.name: "layout bf is not supported (it takes bfyx)"}


def test_the_map_has_the_eleven_pairs_of_fully_connected():
    pairs = {(dtype, layout) for dtype in FLOATS for layout in ("yxfb", "bfyx", "byxf")}
    pairs |= {("i8", name) for name in ("bfyx", "byxf_af32", "fs_bs_yx_bsv4_fsv32", "b_fs_yx_fsv4")}
    pairs.add(("u8", "b_fs_yx_fsv4"))
    assert pairs <= Selector().implementations(FullyConnected)
    for dtype, layout in pairs:
        op = parse_case(f"fully_connected:input=8x64x3x3:outputs=32:dtype={dtype}:layout={layout}")
        assert not selected(op, H200).kernel.endswith("_ref")


def test_the_first_forced_kernel_that_fits_wins_and_there_is_no_fallback():
    force = ["softmax_items_class_optimized", "softmax_ref"]
    assert reasons("softmax:input=2x8", force=force) == {
        "softmax_ref": "softmax_items_class_optimized is forced before it",
        "softmax_cooperative": "softmax_items_class_optimized is forced",
        "softmax_items_class_optimized": "is forced",
        "softmax_masked_ref": "softmax_items_class_optimized is forced",
        "softmax_masked_cooperative": "softmax_items_class_optimized is forced",
    }
    assert reasons("softmax:input=2x8:axis=all", force=force)["softmax_ref"] == "is forced"
    op = parse_case("softmax:input=2x8:axis=all")
    assert not any(c.eligible for c in Selector(force=force[:1]).select(op, H200))
    assert reasons("reorder:input=2x8", force=force) == reasons("reorder:input=2x8")


@pytest.mark.parametrize(
    ("classes", "winner"), [(31, "softmax_ref"), (32, "softmax_items_class_optimized")]
)
def test_sixteen_lanes_win_from_32_classes(classes, winner):
    found = reasons(f"softmax:input=2x{classes}", deny=["softmax_cooperative"])
    assert found["softmax_cooperative"] == "is denied"
    assert found[winner].startswith("has the best priority")


def candidate_of(kernel, case, **options):
    return next(c for c in Selector(**options).select(parse_case(case), H200) if c.kernel == kernel)


def test_weights_are_reordered_once_and_inputs_in_each_execution():
    case, kernel = "fully_connected:input=4x40x2x2:outputs=9:dtype=i8", "fully_connected_mmad"
    plan = candidate_of(kernel, case).plan
    moves = {
        (each.arguments[0], each.setup)
        for each in plan.launches
        if "reorder_ref" in each.entry_point
    }
    assert moves == {("input", False), ("weights", True)}
    assert "its input in byxf_af32" in candidate_of(kernel, case, reorder_inputs=False).reason
    assert "its weights in os_is_" in candidate_of(kernel, case, reorder_weights=False).reason


@pytest.mark.parametrize("keys", ["layout=yxfb", "layout=bfyx", "in_pad=1"])
def test_other_ops_reorder_inputs_only_when_allowed(keys):
    case, kernel = f"convolution:input=2x9x5x5:filters=4:window=1:{keys}", "convolution_bfyx_1x1"
    assert candidate_of(kernel, case).reason.endswith("it would take a reordered input")
    allowed = candidate_of(kernel, case, reorder_inputs=True)
    assert allowed.reorders["input"].out_layout == "bf8_xy16"


def test_a_layout_that_no_tensor_has_must_be_claimed_too():
    case = "fully_connected_grad_input:input=2x3x4x5:outputs=3:layout=byxf_af32:out_layout=bfyx"
    case += ":dtype=f16"
    assert all("layout byxf_af32 is not supported" in text for text in reasons(case).values())


def test_a_layout_that_coincides_needs_no_reorder():
    case = "fully_connected:input=1x8x2x2:outputs=3:layout=fyxb:weights_layout=oi"
    found = candidate_of(
        "fully_connected_batch_1", case, reorder_inputs=False, reorder_weights=False
    )
    assert (found.eligible, found.reorders) == (True, {})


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


def test_a_header_is_included_once_when_the_package_is_behind_a_link(tmp_path):
    (tmp_path / "clverify").mkdir()
    for part in ("reference", "device", "harness"):
        (tmp_path / "clverify" / part).symlink_to(Path(jit.__file__).parents[2] / part)
    script = (
        "from clverify.device.codegen import jit; from clverify.device.kernels import reorder;"
        "print(jit.expanded_source(reorder.ReorderRef().source_files))"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    source = subprocess.check_output([sys.executable, "-P", "-c", script], env=environment)
    assert source.count(b'#line 1 "memory.h"') == 1
