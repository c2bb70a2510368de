"""The kernels for formatted weights, in the forms that a CPU would not choose by itself."""

from dataclasses import replace

import numpy as np
import pytest
from built_in import cases_matching, parse_case
from recorded import H200, RECORDED
from running import assert_plans_right, assert_right, edited, plan_of, with_capabilities

from clverify.device.codegen.formats import coding_of
from clverify.device.select.selector import Selector
from clverify.harness.workers.messages import GIVEN_INPUTS, Job
from clverify.harness.workers.parent.blame import run_job
from clverify.harness.workers.parent.pool import Pool
from clverify.harness.workers.parent.work_queue import map_on

PLAIN, PANELS = "fully_connected_formats_ref", "fully_connected_panels"
SMALL_Q6_K = "fully_connected:input=3x256:outputs=17:weights=q6_k:bias=none"
# PTX's `prmt`, by its manual: each nibble picks one of eight bytes, or spreads that byte's sign.
PERMUTING = """word = 0;
for (int i = 0; i < 4; ++i) {
    const uint selector = selectors >> 4 * i;
    const uint byte = upsample(high, low) >> 8 * (selector & 7) & 255;
    word |= (selector & 8 ? 255 * (byte >> 7) : byte) << 8 * i;
}
// """


def as_gpu(device):
    return with_capabilities(device, kind="gpu", compute_units=H200.compute_units)


@pytest.mark.one_driver
@pytest.mark.parametrize("weights", ["mxfp4", "iq4_nl"])
def test_nvidias_decoding_with_its_instruction_written_out(weights, device):
    """Their blocks start at every alignment, and each of their codes goes through a table."""
    op = parse_case(f"fully_connected:input=1x96:outputs=4:weights={weights}")
    plan = edited(plan_of(op, PLAIN, as_gpu(device)), "CAPABILITY 0", "CAPABILITY 70")
    assert_plans_right(op, [edited(plan, '__asm__("prmt', PERMUTING)], device)


@pytest.mark.one_driver
@pytest.mark.long
@pytest.mark.parametrize(
    "case",
    [
        "fully_connected:input=19x2304:outputs=11:weights=q5_k",
        "fully_connected:input=131x40:outputs=135:weights=int4:dtype=f16",
        "experts:input=70x2x64:outputs=70:experts=3:weights=q8_0",
    ],
)
def test_every_variant_for_a_gpu(case, device):
    op = parse_case(case)
    # These have tests of their own.
    others = ["fully_connected_coded_streams", "fully_connected_coded_tiles", f"{op.name}_panels"]
    plans = [each.plan for each in Selector(deny=others).variants(op, as_gpu(device).capabilities)]
    assert len(plans) > 6
    assert_plans_right(op, plans, device)


@pytest.mark.one_driver
def test_both_forms_of_panels_on_any_cpu(device):
    op, zen = parse_case(SMALL_Q6_K), with_capabilities(device, name="AMD EPYC")
    first, *_, last = Selector().variants(op, zen.capabilities, PANELS)
    assert "DENORMAL_CODES 1" in first.plan.programs[-1].source
    assert "DENORMAL_CODES 0" in last.plan.programs[-1].source
    assert_plans_right(op, [first.plan, last.plan], device)


@pytest.mark.one_driver
def test_denormal_codes_take_inputs_of_any_size(device):
    op = parse_case(SMALL_Q6_K)
    plan = plan_of(op, PANELS, with_capabilities(device, name="AMD EPYC"))
    inputs = op.generate(op.patterns()[-1], 0)
    inputs["input"] *= np.array([[2.0**-130], [2.0**-110], [2.0**108]], np.float32)
    job = Job(op, (plan,), (GIVEN_INPUTS,), 0, inputs)
    (outcomes,) = map_on(Pool(device, 1, 4 << 30, None), run_job, [job])
    assert_right(outcomes)


@pytest.mark.parametrize(
    ("changes", "weights"),
    [
        ({"name": "Intel(R) Xeon(R)"}, "q4_0"),
        ({"float_features": ("inf_nan", "round_to_nearest")}, "q4_0"),
        ({}, "q8_0"),
    ],
)
def test_codes_are_not_denormals_where_that_is_slow_or_wrong(changes, weights):
    zen = replace(H200, kind="cpu", name="AMD EPYC", float_features=("denorm", "inf_nan"))
    op = parse_case(f"fully_connected:input=1x256:outputs=8:weights={weights}")
    for each in Selector().variants(op, replace(zen, **changes), PANELS):
        assert "DENORMAL_CODES 0" in each.plan.programs[-1].source


@pytest.mark.parametrize("recorded", RECORDED)
def test_only_kernels_that_decode_take_a_format(recorded):
    decoding = {PLAIN, "fully_connected_streams", "fully_connected_decoded_tiles"}
    for op in cases_matching("fully_connected:input=1x256:outputs=8:weights=each"):
        taking = {each.kernel for each in Selector().select(op, RECORDED[recorded]) if each.plan}
        expected = decoding | {PANELS} if coding_of(op) else decoding
        assert taking == expected if op.weights else taking.isdisjoint(expected)


@pytest.mark.parametrize(
    ("case", "recorded", "kernel"),
    [
        ("fully_connected:input=1x4096", H200, "fully_connected_streams"),
        ("fully_connected:input=16x4096", H200, "fully_connected_streams"),
        ("fully_connected:input=64x4096", H200, "fully_connected_streams"),
        ("fully_connected:input=512x4096", H200, "fully_connected_decoded_tiles"),
        ("fully_connected:input=512x4096", replace(H200, kind="cpu"), PANELS),
        ("experts:input=1x2048:experts=128:used=8", replace(H200, kind="cpu"), "experts_panels"),
        ("experts:input=1x2048:experts=128:used=8", H200, "experts_streams"),
        ("experts:input=512x2048:experts=128:used=8", H200, "experts_tiles"),
    ],
)
def test_decoding_streams_the_weights_and_a_prompt_tiles_them(case, recorded, kernel):
    candidates = Selector().select(parse_case(f"{case}:outputs=4096:weights=q4_k"), recorded)
    assert [each.kernel for each in candidates if each.selected] == [kernel]
