"""The kernels on images, also on drivers that take the liberties which OpenCL gives them."""

from dataclasses import replace

import pytest
from built_in import parse_case
from recorded import H200
from running import assert_plans_right, edited, outcomes_of, plan_of

from clverify.device.codegen.joining import batches, one_program
from clverify.device.select.selector import Selector

CONVOLUTION = "convolution:input=2x5x3x6:filters=6:window=3:padding=1"
FULLY_CONNECTED = "fully_connected:input=5x6x1x2:outputs=7"
# Stands for a write_imagef that rounds toward zero.
CUTTING = """
INLINE float4 cut(float4 pixel)
{
    ushort4 bits;
    vstore_half4_rtz(pixel, 0, (__private half*)&bits);
    return vload_half4(0, (__private const half*)&bits);
}
KERNEL(pack_weights)"""


def candidate(case, capabilities=H200):
    found = Selector().select(parse_case(case), capabilities)
    return next(each for each in found if each.kernel.endswith("_image"))


@pytest.mark.parametrize(
    ("case", "limits", "reason"),
    [
        (CONVOLUTION, {"max_image_extents": ()}, "needs images, which the device lacks"),
        (CONVOLUTION, {"max_image_extents": (6, 17)}, "an image of 5 x 18 pixels"),
        (CONVOLUTION, {"max_image_extents": (5, 18)}, "an image of 6 x 12 pixels"),
        (FULLY_CONNECTED, {"max_image_buffer_pixels": 23}, "an image of 24 pixels"),
    ],
)
def test_what_exceeds_a_devices_images_is_refused(case, limits, reason):
    assert reason in candidate(case, replace(H200, **limits)).reason
    assert candidate(case, replace(H200, max_image_extents=(10, 18))).eligible


@pytest.mark.parametrize("case", [CONVOLUTION, FULLY_CONNECTED])
def test_nc4hw4_is_an_image_as_it_lies(case):
    def timed(keys):
        return sum(not each.setup for each in candidate(case + keys).plan.launches)

    assert (timed(""), timed(":layout=nc4hw4:out_layout=nc4hw4")) == (3, 1)


def test_only_halves_declare_anything():
    assert candidate(CONVOLUTION).arithmetic.names == ()
    assert candidate(CONVOLUTION + ":dtype=f16").arithmetic.names == ("flush_to_zero",)


def test_both_are_right_in_one_joined_program(device):
    ops = [parse_case(f"{case}:layout=nc4hw4") for case in (CONVOLUTION, FULLY_CONNECTED)]
    plans = [plan_of(op, f"{op.name}_image", device) for op in ops]
    (batch,) = batches(plan.programs[0] for plan in plans)
    for op, plan in zip(ops, plans, strict=True):
        assert_plans_right(op, [replace(plan, programs=(one_program(batch),))], device)


@pytest.mark.one_driver
def test_a_write_that_rounds_toward_zero_changes_nothing(device):
    op = parse_case(FULLY_CONNECTED + ":dtype=f16")
    plan = edited(plan_of(op, "fully_connected_image", device), "KERNEL(pack_weights)", CUTTING)
    plan = edited(plan, "finished(sums[i], slice, bias)", "cut(finished(sums[i], slice, bias))")
    unrounded = edited(plan, "#if HALF_PIXELS", "#if 0")
    outcomes = outcomes_of(op, [plan, unrounded], device)
    assert [bool(each.failures) for each in outcomes] == [False, True]
