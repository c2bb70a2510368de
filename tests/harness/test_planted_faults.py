"""Faults planted in the real kernels must be caught, by the pattern meant for each."""

import pytest
from built_in import parse_case
from running import edited, outcomes_of, plan_of

FC = "fully_connected:input=16x600:outputs=20"
QUANTISED = f"{FC}:dtype=u8:out_dtype=i8:quant=channel"
SOFTMAX = "softmax:input=4x300"
NORM = "batch_norm:input=5x4x3x3"
POOL = "pooling:input=1x2x6x6:window=3:padding=1"
GLOBAL_POOL = "pooling:input=1x2x300x300"
TF32 = "as_float(as_uint(LOAD(input, INPUT_AT(b, f, z, y, x))) & 0xffffe000) *"
NO_UPPER_CLAMP = ("v > ACTIVATION_N", "v > INFINITY")
ONE_PASS = (
    "deviation * deviation;\n    }\n    const float spread = group_sum(squares, shared) / COUNT",
    "(deviation + centre) * (deviation + centre); }"
    "float spread = group_sum(squares, shared) / COUNT - centre * centre",
)

FAULTS = {
    "dropped term": (FC, "f < INPUT_F", "f < INPUT_F - (item == 77)", "signs"),
    "no bias": (FC, "value += BIAS_FACTOR * LOAD(bias, bias_index);", "", "signs"),
    "tf32 inputs": (FC, "LOAD(input, INPUT_AT(b, f, z, y, x)) *", TF32, "long_inputs"),
    "store toward zero": (f"{FC}:dtype=f16", "vstore_half_rte", "vstore_half_rtz", "integers"),
    "ties to even": (QUANTISED, "round(v)", "rint(v)", "ties"),
    "wrapping": (
        QUANTISED,
        "width, _sat)(isnan(real) ? zero : real)",
        "width, )((int)real)",
        "normal",
    ),
    "u8 read as signed": (f"{FC}:dtype=u8", "READ(uchar,", "READ(char,", "sparse"),
    "16-bit sum": (QUANTISED, "    sum_t sum = 0;", "    short sum = 0;", "large_sums"),
    "float sum": (
        "fully_connected:input=4x4096:outputs=20:dtype=i8:quant=channel",
        "#define SUM_TYPE int",
        "#define SUM_TYPE float",
        "cancelling",
    ),
    "no upper clamp, 8-bit": (f"{QUANTISED}:activation=clamp@0@6", *NO_UPPER_CLAMP, "normal"),
    "no upper clamp, norm": (
        "batch_norm:input=1x32x14x14:stats=given:activation=clamp@0@6",
        *NO_UPPER_CLAMP,
        "normal",
    ),
    # Large cases run only these patterns.
    "no maximum, masked": (SOFTMAX, "top = fmax(top,", "top = 0.0f * (", "masked"),
    "maximum from zero, level": (SOFTMAX, "top = -INFINITY", "top = 0.0f", "level"),
    "no epsilon": ("batch_norm:input=8x2x112x112", "spread + EPSILON", "spread", "balanced"),
    "one-pass variance, plateau": ("batch_norm:input=32x8x28x28", *ONE_PASS, "plateau"),
    "no maximum": (SOFTMAX, "top = fmax(top,", "top = 0.0f * (", "shifted_up"),
    "maximum from zero": (SOFTMAX, "top = -INFINITY", "top = 0.0f", "shifted_down"),
    "dropped class": (SOFTMAX, "total +=", "if (member != MEMBERS - 1) total +=", "masked"),
    "unbiased variance": (
        NORM,
        "squares, shared) / COUNT",
        "squares, shared) / (COUNT - 1)",
        "normal",
    ),
    "epsilon outside": (NORM, "rsqrt(spread + EPSILON)", "1 / (sqrt(spread) + EPSILON)", "narrow"),
    "one-pass variance": (NORM, *ONE_PASS, "far_offset"),
    "wrong inv_var": (
        f"{NORM}:inv_var=yes",
        "(inv_var, f, inverse)",
        "(inv_var, f, spread)",
        "steps",
    ),
    "dropped gradient term": (
        "batch_norm_grad:input=32x2x56x56",
        "sum += g;",
        "sum += b < 31 || n < 3135 ? g : 0.0f;",
        "integers",
    ),
    "padding as zero": (POOL, "NEUTRAL (-INFINITY)", "NEUTRAL 0.0f", "first_peak"),
    "maximum from the lowest number": (POOL, "(-INFINITY)", "(-FLT_MAX)", "special"),
    "maximum loses NaN": (POOL, "POOLED LARGER", "POOLED fmax", "special"),
    "last tap of a global maximum": (
        GLOBAL_POOL,
        "index_t tap = 0; tap <",
        "index_t tap = 0; tap + 1 <",
        "last_peak",
    ),
    "one tap of a global average": (f"{GLOBAL_POOL}:mode=average", "tap = 0;", "tap = 1;", "signs"),
    "padding counted": (f"{POOL}:mode=average", "COUNTS_PADDING 0", "COUNTS_PADDING 1", "normal"),
    "coarse reciprocal": (
        "eltwise:input=4x64+1x64:mode=div",
        "(a / b)",
        "(a * as_float(as_uint(1 / b) & ~255))",
        "positive",
    ),
    "short lrn window": ("lrn:input=2x9x3", "BEFORE + WINDOW,", "BEFORE + WINDOW - 1,", "weighty"),
    "unbiased layer norm": (
        "mvn:input=4x768",
        "squares / MEMBERS",
        "squares / (MEMBERS - 1)",
        "balanced",
    ),
    "alpha on C too": (
        "gemm:input=4x9+9x5+1x5:alpha=0.5",
        "BIAS_FACTOR * L",
        "SUM_FACTOR * L",
        "signs",
    ),
    "no clip": ("batch_norm_grad:input=4x3x5x5:clip=1.5", "v > CLIP ?", "v > INFINITY ?", "normal"),
    "dropped sample of the bias gradient": (
        "fully_connected_grad_weights:input=600x4:outputs=3",
        "b < OUTPUT_GRAD_B",
        "b < OUTPUT_GRAD_B - 1",
        "signs",
    ),
    "relu gradient at zero": (
        "activation:input=4x100:activation=relu_grad",
        "(v > 0.0f ? SPLAT",
        "(v >= 0.0f ? SPLAT",
        "small",
    ),
    "alignment slots not zero": (
        "reorder:input=2x3x2x2:out_layout=b_fs_yx_fsv4",
        "STORE(output, offset, 0.0f)",
        "STORE(output, offset, 1.0f)",
        "small",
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
@pytest.mark.one_driver
def test_fault_is_caught(case, old, new, pattern, device):
    op = parse_case(case)
    plan = plan_of(op, f"{op.name}_ref", device)
    intact, faulty = outcomes_of(op, [plan, edited(plan, old, new)], device)
    assert intact.failures == {}
    assert intact.samples_us
    assert pattern in faulty.failures
    assert not faulty.samples_us, "a wrong result must not be timed"
