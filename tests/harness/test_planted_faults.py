"""Faults planted in the real kernels must be caught, by the pattern meant for each."""

import pytest
from running import edited, outcomes_of, plan_of

from clverify.harness.cases import parse_case

FC = "fully_connected:input=16x600:outputs=20"
QUANTISED = f"{FC}:dtype=u8:out_dtype=i8:quant=channel"
SOFTMAX = "softmax:input=4x300"
NORM = "batch_norm:input=5x4x3x3"
TF32 = "as_float(as_uint(LOAD(input, INPUT_AT(b, f, z, y, x))) & 0xffffe000) *"

FAULTS = {
    "dropped term": (FC, "f < INPUT_F", "f < INPUT_F - (item == 77)", "signs"),
    "no bias": (FC, "value += LOAD(bias, bias_index);", "", "signs"),
    "tf32 inputs": (FC, "LOAD(input, INPUT_AT(b, f, z, y, x)) *", TF32, "long_inputs"),
    "store toward zero": (f"{FC}:dtype=f16", "vstore_half_rte", "vstore_half_rtz", "integers"),
    "ties to even": (QUANTISED, "round(value)", "rint(value)", "ties"),
    "wrapping": (
        QUANTISED,
        "width, _sat)(isnan(real) ? zero : real)",
        "width, )((int)real)",
        "normal",
    ),
    "u8 read as signed": (f"{FC}:dtype=u8", "READ(uchar,", "READ(char,", "sparse"),
    "16-bit sum": (QUANTISED, "    sum_t sum = 0;", "    short sum = 0;", "large_sums"),
    "no maximum": (SOFTMAX, "top = fmax(top,", "top = 0.0f * (", "shifted_up"),
    "maximum from zero": (SOFTMAX, "top = -INFINITY", "top = 0.0f", "shifted_down"),
    "dropped class": (SOFTMAX, "total +=", "if (member != CLASSES - 1) total +=", "masked"),
    "unbiased variance": (NORM, "squares / COUNT", "squares / (COUNT - 1)", "normal"),
    "epsilon outside": (NORM, "rsqrt(spread + EPSILON)", "1 / (sqrt(spread) + EPSILON)", "narrow"),
    "one-pass variance": (
        NORM,
        "deviation * deviation",
        "(deviation + centre) * (deviation + centre) - (volatile float){centre * centre}",
        "far_offset",
    ),
    "wrong inv_var": (
        f"{NORM}:inv_var=yes",
        "(inv_var, f, inverse)",
        "(inv_var, f, spread)",
        "steps",
    ),
    "reads padding": (
        "reorder:input=2x3:in_pad=0x1",
        "#if defined(MEAN_AT)",
        "value += 0.0f * input[0];\n#if 0",
        "small",
    ),
    "writes padding": (
        "reorder:input=2x3:out_pad=0x1",
        "#if ACTIVATE_IN_HALF",
        "output[0] = 0;\n#if 0",
        "small",
    ),
}


@pytest.mark.parametrize(("case", "old", "new", "pattern"), FAULTS.values(), ids=FAULTS)
def test_fault_is_caught(case, old, new, pattern, device):
    op = parse_case(case)
    plan = plan_of(op, f"{op.name}_ref", device)
    intact, faulty = outcomes_of(op, [plan, edited(plan, old, new)], device)
    assert intact.failures == {}
    assert intact.samples_us
    assert pattern in faulty.failures
    assert not faulty.samples_us, "a wrong result must not be timed"
