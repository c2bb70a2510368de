from contextlib import suppress

import pytest
from built_in import cases_matching, parse_case, random_cases
from hypothesis import given, settings
from hypothesis import strategies as st

from clverify.harness.api import InputError, case_ids
from clverify.reference.ops.catalogue import OPS
from clverify.reference.ops.shared.several_inputs import SeveralInputs

pytestmark = pytest.mark.every_python

CONVOLUTION = "convolution:input=1x4x8x8:filters=4:window=3x3"


# These ids are stored in users' files, so none may ever change.
@pytest.mark.parametrize(
    ("typed", "canonical"),
    [
        (
            "Convolution:LAYOUT=byxf:dtype=F16:padding=1x1:window=3:filters=64:input=1X64x56x56",
            "convolution:input=1x64x56x56:filters=64:window=3x3:padding=1:dtype=f16:layout=byxf",
        ),
        (f"{CONVOLUTION}:stride=1x1:bias=feature:out_layout=bfyx:in_pad=0x0x0x0", CONVOLUTION),
        (f"{CONVOLUTION}:padding=1x2x1x2:stride=2x2", f"{CONVOLUTION}:stride=2:padding=1x2"),
        (f"{CONVOLUTION}:padding=0x0x-1x2", f"{CONVOLUTION}:padding=0x0x-1x2"),
        (
            f"{CONVOLUTION}:activation=relu:out_dtype=i8:dtype=u8:bias_dtype=i32:quant=channel",
            f"{CONVOLUTION}:quant=channel:bias_dtype=i32:dtype=u8:out_dtype=i8:activation=relu",
        ),
        (
            "fully_connected:outputs=3:input=2x3x4x5:layout=yxfb:out_layout=fb:out_pad=1",
            "fully_connected:input=2x3x4x5:outputs=3:layout=yxfb:out_pad=1x1",
        ),
        ("reorder:input=2x3x4:layout=b_fs_yx_fsv16", "reorder:input=2x3x4:layout=bfyx_f16"),
        ("batch_norm:input=2x3:epsilon=0.00001:stats=computed", "batch_norm:input=2x3"),
        ("batch_norm:input=2x3:epsilon=1e-3", "batch_norm:input=2x3:epsilon=0.001"),
        ("batch_norm:input=2x3:epsilon=0.00002", "batch_norm:input=2x3:epsilon=2e-5"),
        ("reorder:input=02x3:activation=clamp@-0.0@6.0", "reorder:input=2x3:activation=clamp@0@6"),
        (" softmax : input = 2x3 :activation=tanh:", "softmax:input=2x3:activation=hyperbolic_tan"),
    ],
)
def test_canonical_form(typed, canonical):
    assert case_ids(typed) == [canonical]


def test_an_id_names_its_case():
    for case in random_cases(50):
        assert parse_case(case.id) == case


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("softmax:input=8x1000,3x33:axis=f:dtype=f16,f32:layout=each", 8),
        ("softmax:input=2x3x4x5:axis=each", 5),
        ("softmax:input=2x3:dtype=each,f32", 3),
        ("reorder:input=2x3x4x5:layout=each:out_layout=each", 14 * 14 + 12 * 12),
        ("fully_connected:input=2x3x4x5:outputs=2:layout=each", 11),
        (f"{CONVOLUTION}:dtype=each:quant=each", 9),
        (f"{CONVOLUTION}:stride=2,2x2", 1),
    ],
)
def test_alternatives_and_each(pattern, count):
    assert len(case_ids(pattern)) == count


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("convolutoin:input=1x1x1", "did you mean 'convolution'?"),
        ("softmax:inptu=2x3", "did you mean 'input'?"),
        ("softmax:input=2x3x4x5:layout=bfxy", "did you mean 'bfyx'?"),
        ("softmax:input=2x3x4x5:layout=NHWC", "did you mean 'byxf'?"),
        ("softmax:input=2x3:dtype=fp16", "did you mean 'f16'?"),
        ("softmax:input=2x3:activation=rleu", "did you mean 'relu'?"),
        ("softmax:input=2x3:layout=bfyx", "use bf or fb"),
        ("softmax:input=2x3:dtype=f32,i8", "softmax has no dtype=i8; use f32 or f16"),
        ("softmax:input=2x3:dtype=i8:layout=each", "softmax has no dtype=i8"),
        ("softmax:input=2x3x4x5:layout=each:axis=z", "has no axis z"),
        ("softmax", "add :input="),
        ("softmax:input", "write key=value"),
        ("softmax:input=2x3,", "empty value"),
        ("softmax:input=2x3:input=4x5", "given twice"),
        ("softmax:input=each", "list the values"),
        ("softmax:input=2x0", "values of 1 or more"),
        ("softmax:input=2*3", "write BxF"),
        ("softmax:input=7", "2 to 5 extents"),
        ("softmax:input=9999999x9999999", "limit of 2^40"),
        ("softmax:input=2x" + "9" * 5000, "too large"),
        ("softmax:input=2x3:in_pad=1x1x1", "2 (one for each axis) or 4"),
        ("softmax:input=2x3:activation=clamp@1", "write activation=clamp@0@6"),
        ("softmax:input=2x3:activation=clamp@6@0", "lower one first"),
        ("batch_norm:input=2x3:epsilon=nan", "not a number"),
        ("batch_norm:input=2x3:epsilon=1e99", "does not fit f32"),
        ("batch_norm:input=2x3:stats=given:inv_var=yes", "use stats=computed"),
        ("convolution:input=2x3:filters=1:window=1", "no spatial axis"),
        (f"{CONVOLUTION}:dilation=4", "spans 9 along y, but the padded input has only 8"),
        (f"{CONVOLUTION}:groups=3", "must divide"),
        (f"{CONVOLUTION}:quant=tensor", "use dtype=i8"),
        (f"{CONVOLUTION}:weights_layout=oizyx", "use oiyx or"),
        (f"{CONVOLUTION}:layout=bf8_xy16:in_pad=0x0x1x1", "pads y, x, which bf8_xy16 cannot"),
        (f"{CONVOLUTION}:layout=b_fs_yx_fsv4:out_pad=0x1x0x0", "pad only y, x"),
        (f"{CONVOLUTION}:layout=bfyx_f16:in_pad=0x8x0x0", "a multiple of 16"),
        (f"{CONVOLUTION}:activation=relu_grad", "use the op activation"),
        ("reorder:input=2x3:layout=oi:out_layout=fb", "mix data and weights"),
        ("batch_norm_grad:input=2x3:clip=0", "above 0"),
        ("eltwise:input=2x3", "needs several shapes"),
        ("eltwise:input=2x3x4+3x4", "differ in rank"),
        ("eltwise:input=2x3+2x2", "do not broadcast"),
        ("eltwise:input=2x3+2x3+2x3:mode=sub", "takes two inputs"),
        ("concatenation:input=1x2x3+1x2x4", "or use axis=x"),
        ("gemm:input=2x3+4x3", "A has 3 columns and B has 4 rows"),
        ("gemm:input=2x3+3x4+2x3", "C does not broadcast"),
        ("permute:input=2x3x4:order=0x2x1", "write each of b, f, x once"),
        ("pooling:input=1x1x4:window=2:padding=2", "every window must hold an input"),
        ("pooling:input=1x1x1:window=2:dilation=2:padding=1", "could step over"),
        ("fully_connected_grad_weights:input=2x3:outputs=2:out_layout=fb", "use weights_layout"),
        ("fully_connected_grad_input:input=2x3:outputs=2:activation=relu", "takes no activation"),
        (
            "reorder:input=" + ",".join(f"{n}x1" for n in range(1, 5000)) + ":activation=each",
            "at most",
        ),
    ],
    ids=lambda value: value[:60],
)
def test_bad_case_gets_one_line_of_advice(text, advice):
    with pytest.raises(InputError) as raised:
        case_ids(text)
    assert advice in str(raised.value)
    assert "\n" not in str(raised.value)
    assert len(str(raised.value)) < 300


@st.composite
def nearly_cases(draw):
    op = draw(st.sampled_from(list(OPS.values())))
    noise = st.text("0123x-,@.e ", max_size=8) | st.text(max_size=4)
    values = {"input": "2x4x5x5", "filters": "4", "window": "1", "outputs": "3", "order": "bxfy"}
    values["input"] += "+2x4x5x5" * issubclass(op, SeveralInputs)
    for name in draw(st.lists(st.sampled_from(list(op.keys())), max_size=3)):
        values[name] = draw(noise | st.sampled_from(["each", *op.keys()[name].choices]))
    keys = op.keys()
    return ":".join([op.name, *(f"{name}={text}" for name, text in values.items() if name in keys)])


@settings(max_examples=400)
@given(nearly_cases())
def test_any_text_is_a_set_of_cases_or_an_input_error(text):
    cases = []
    with suppress(InputError):
        cases = cases_matching(text)
    assert [parse_case(case.id) for case in cases] == cases
