"""slice, gather, resize and deconvolution: right models in NumPy pass, and planted faults fail."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from built_in import cases_matching, parse_case

from clverify.harness.verdict.elements import judge
from clverify.reference.bounds.arithmetic import Arithmetic
from clverify.reference.bounds.interval import round_to
from clverify.reference.errors import InputError

F32 = np.float32


def failing_patterns(op, model):
    failing, informative = [], False
    for pattern in op.patterns():
        inputs = op.generate(pattern, 0)
        with np.errstate(all="ignore"):
            made = model(op, **inputs)
            made = made if made.dtype == op.out_dtype.numpy else round_to(made, op.out_dtype)
        (verdict,) = judge(op, inputs, [{"output": made}])
        informative |= verdict.informative
        failing += [pattern.name] if verdict.failure else []
    assert informative
    return failing


@pytest.mark.parametrize(
    ("keys", "meaning"),
    [
        ("start=1x0x2:size=2x1x3", lambda x: x[1:3, :, 2:5]),
        ("start=0x0x2", lambda x: x[:, :, 2:]),
        ("step=2x1x-3", lambda x: x[::2, :, ::-3]),
        ("size=3x4x7", lambda x: np.broadcast_to(x, (3, 4, 7))),
        ("step=1x1x0:start=0x0x6:size=3x1x2", lambda x: x[:, :, [6, 6]]),
        ("padding=0x1x2", lambda x: np.pad(x, [(0, 0), (1, 1), (2, 2)])),
        ("padding=0x0x0x0x2x0", lambda x: np.pad(x, [(0, 0), (0, 2), (0, 0)])),
        ("padding=9:outside=edge", lambda x: np.pad(x, 9, "edge")),
        ("padding=9:outside=reflect", lambda x: np.pad(x, 9, "reflect")),
        ("padding=0x0x-2x0x0x3:outside=wrap", lambda x: x[:, :, [2, 3, 4, 5, 6, 2, 3, 4]]),
        ("size=6x2x21:outside=wrap", lambda x: np.tile(x, (2, 2, 3))),
    ],
)
def test_spellings_of_slice(keys, meaning):
    for op in cases_matching(f"slice:input=3x1x7:{keys}:dtype=f32,i64"):
        assert failing_patterns(op, lambda op, input: meaning(input)) == []


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ("padding=2:outside=reflect", lambda op, input: np.pad(input, 2, "symmetric")),
        ("padding=2:outside=constant", lambda op, input, filler: np.pad(input, 2)),
        ("dtype=i32", lambda op, input: input.astype(F32).astype(np.int32)),
        ("dtype=i64", lambda op, input: input.astype(np.float64).astype(np.int64)),
        ("dtype=f32", lambda op, input: np.where(np.abs(input) < 2.0**-126, F32(0), input)),
    ],
)
def test_faults_of_slice(keys, fault):
    assert failing_patterns(parse_case(f"slice:input=6x9:{keys}"), fault)


def take(op, input, indices, narrowed=np.int64, stray=0, **mode):
    places, extent = indices.astype(narrowed).astype(np.int64), len(input)
    is_stray = (places < -extent) | (places >= extent)
    rows = np.take(input, places if mode else places % extent, axis=0, **mode)
    return rows if stray is None else np.where(is_stray[:, None], input.dtype.type(stray), rows)


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ("input=40000x2", {"narrowed": np.int16}),
        ("input=9x2:index_range=negative", {"mode": "clip"}),
        ("input=9x2:index_range=any", {"stray": None}),
        ("input=9x2:index_range=any:index_dtype=i64", {"narrowed": np.int32}),
    ],
)
def test_faults_of_gather(keys, fault):
    op = parse_case(f"gather:{keys}:indices=6")
    assert failing_patterns(op, take) == []
    assert failing_patterns(op, partial(take, **fault))


@pytest.mark.parametrize("keys", ["q4_k", "mxfp4", "int4:zero_points=float"])
def test_decoded_rows_may_be_multiplied_out_but_not_in_f16(keys):
    def model(op, indices, kept=F32, **stored):
        codes = op.weight_format.codes(op.stored_rows(stored, indices))
        scales = codes.scales[..., None]
        offsets = 0 if codes.offsets is None else codes.offsets[..., None]
        parts = scales * codes.codes.astype(F32) + (offsets - scales * codes.zeros[..., None])
        return parts.astype(kept).astype(F32).reshape(op.output_shape)

    op = parse_case(f"gather:input=7x256:indices=5:weights={keys}")
    assert failing_patterns(op, model) == []
    assert "wide_scales" in failing_patterns(op, partial(model, kept=np.float16))


@pytest.mark.parametrize("keys", ["dtype=f16", "weights=q4_0"])
def test_a_large_table_is_judged_without_a_copy_and_has_no_row_a_power_of_two_away_alike(keys):
    op = parse_case(f"gather:input=70000x256:indices=64:{keys}")
    inputs = op.generate(op.typical, 0)
    table = inputs["input"].view(np.uint8)
    assert not any((table[0] == table[1 << bits]).all() for bits in range(17))
    tracemalloc.start()
    assert judge(op, inputs, [{}])[0].informative
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < table.nbytes / 4
    assert op.bytes_moved < table.nbytes / 50


def test_given_indices_must_be_in_their_range():
    op = parse_case("gather:input=4x2:indices=1")
    for index, advice in ((-1, "index_range=negative"), (4, "index_range=any")):
        with pytest.raises(InputError, match=advice):
            op.evaluate({"input": np.ones((4, 2), F32), "indices": np.array([index], np.int32)})


def rough_quotient(a, b):
    """Two ulps low, as OpenCL allows."""
    return np.nextafter(np.nextafter(F32(a) / F32(b), F32(0)), F32(0))


# Where output i lies, given as i plus its centre, when n places become m.
FORMS = {
    "divided": lambda i, n, m: i / (F32(m) / F32(n)),
    "by the inverse": lambda i, n, m: i * (F32(n) / F32(m)),
    "multiplied first": lambda i, n, m: i * F32(n) / F32(m),
    "roughly": lambda i, n, m: rough_quotient(i, np.nextafter(F32(m) / F32(n), F32(np.inf))),
    "in f16": lambda i, n, m: (i * (F32(n) / F32(m))).astype(np.float16).astype(F32),
}


def resized(op, input, form="divided", shift=0, outside="clip", steps=F32, **changed):
    """One axis at a time, in f32. A linear one is a + t (b - a)."""
    keys = vars(op) | changed
    values = input.astype(F32)
    for axis, (n, m) in enumerate(zip(op.input[2:], op.size, strict=True), 2):
        i, half = np.arange(m, dtype=F32), F32(0.5 * (keys["coordinates"] == "half_pixel"))
        corners = keys["coordinates"] == "align_corners"
        at = FORMS[form](i + half, n - corners, m - corners) - half + F32(shift)
        whole = np.floor(at)
        t = (at - whole).reshape(-1, *[1] * (values.ndim - 1 - axis))

        def read(places, values=values, axis=axis):
            return values.take(places.astype(int), axis, mode=outside)

        if op.mode == "nearest":
            picks = {"floor": whole, "round_prefer_ceil": np.floor(at + F32(0.5))}
            values = read(picks.get(keys["rounding"], np.ceil(at - F32(0.5))))
        elif op.mode == "linear":
            values = read(whole) + t * (read(whole + 1) - read(whole))
        else:
            a, values = F32(keys["cubic_a"]), 0
            for tap in (-1, 0, 1, 2):
                d = np.abs(t - tap)
                far = ((a * d - 5 * a) * d + 8 * a) * d - 4 * a
                weight = ((a + 2) * d - (a + 3)) * d * d + 1 if tap in (0, 1) else far
                values = values + weight * read(whole + tap)
        values = values.astype(steps).astype(F32)
    return values


@pytest.mark.parametrize("form", ["divided", "by the inverse", "multiplied first", "roughly"])
@pytest.mark.parametrize(
    "case",
    [
        "input=1x2x6x3:size=18x123:coordinates=asymmetric:rounding=floor",
        "input=1x2x9x9x9:size=3:coordinates=asymmetric:rounding=floor:dtype=i8",
        "input=1x2x14x6:size=21x9:coordinates=half_pixel,align_corners:mode=each",
        "input=1x1x9001:size=7013:mode=linear,cubic:dtype=f16",
    ],
)
def test_coordinates_may_be_worked_out_in_f32(case, form):
    for op in cases_matching(f"resize:{case}"):
        assert failing_patterns(op, partial(resized, form=form)) == []


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        ("input=1x2x8x8:size=16:mode=linear", {"coordinates": "asymmetric"}),
        ("input=1x2x8x8:size=16:mode=cubic:dtype=u8", {"coordinates": "align_corners"}),
        ("input=1x2x8x8:size=11", {"coordinates": "asymmetric"}),
        ("input=1x2x8x8:size=4", {"rounding": "round_prefer_ceil"}),
        ("input=1x2x8x8:size=16:coordinates=asymmetric:rounding=floor", {"form": "roughly"}),
        ("input=1x2x9x9:size=3:coordinates=asymmetric:rounding=floor", {"shift": 1.01}),
        ("input=1x1x70001:size=9001:mode=linear", {"shift": 0.25}),
        ("input=1x2x8x8:size=11:mode=linear", {"shift": 1e-4}),
        ("input=1x2x8x8:size=11:mode=linear", {"form": "in f16"}),
        ("input=1x2x8x8:size=11:mode=linear", {"outside": "wrap"}),
        ("input=1x2x8x8:size=11:mode=cubic:dtype=bf16", {"cubic_a": -0.5}),
        ("input=1x2x8x8:size=11:mode=linear:dtype=f16", {"steps": np.float16}),
    ],
)
def test_faults_of_resize(case, fault):
    op = parse_case(f"resize:{case}")
    assert failing_patterns(op, resized) == []
    assert failing_patterns(op, partial(resized, **fault))


def test_a_resize_may_declare_steps_in_f16():
    for op in cases_matching("resize:input=1x2x8x8:size=11:mode=linear,cubic:dtype=f16"):
        declared = op.declaring(Arithmetic.F16_STEPS)
        assert failing_patterns(declared, partial(resized, steps=np.float16)) == []


def scattered(
    op, input, weights, bias=None, sums=F32, flipped=False, spare_tap=False, crop="lower"
):
    """Each tap adds its products to the output in turn."""
    weights = np.flip(weights, range(2, weights.ndim)) if flipped else weights
    weights = np.pad(weights, [(0, 0)] * (weights.ndim - 1) + [(0, int(spare_tap))])
    whole = np.zeros((*op.output_shape[:2], *(n + 12 for n in op.output_shape[2:])), sums)
    data = input.astype(F32).reshape(len(input), op.groups, -1, *input.shape[2:])
    for tap in np.ndindex(weights.shape[2:]):
        factors = weights[:, :, *tap].astype(F32).reshape(op.groups, data.shape[2], -1)
        products = np.einsum("bgc...,gcm->bgm...", data, factors)
        axes = zip(tap, op.dilation, op.stride, input.shape[2:], strict=True)
        places = (slice(t * gap, t * gap + (n - 1) * s + 1, s) for t, gap, s, n in axes)
        whole[:, :, *places] += products.reshape(len(input), -1, *input.shape[2:]).astype(sums)
    kept = zip(getattr(op.padding, crop), op.output_shape[2:], strict=True)
    bias = 0 if bias is None else bias.astype(F32).reshape(-1, *[1] * len(op.window))
    return whole[:, :, *(slice(first, first + n) for first, n in kept)] + bias


@pytest.mark.parametrize(
    "keys",
    [
        "input=2x6x7:filters=4:window=5:stride=4:dilation=2:output_padding=3:groups=2",
        "input=1x3x4x1:filters=2:window=2x4:stride=3x9:padding=0x1x2x0:dtype=bf16",
        "input=1x2x2x3x2:filters=3:window=3:stride=2x1x3:dilation=3x2x1:dtype=f16",
        # Most outputs have no tap, and their zeros go through an activation.
        "input=1x2x3x3:filters=2:window=1:stride=3:bias=none:activation=leaky_relu@1",
        # In several blocks of filters, and of places.
        "input=1x2x140:filters=300:window=4:stride=4",
    ],
)
def test_a_deconvolution_may_scatter(keys):
    assert failing_patterns(parse_case(f"deconvolution:{keys}"), scattered) == []


@pytest.mark.parametrize(
    ("fault", "pattern"),
    [
        ({"flipped": True}, "signs"),
        ({"crop": "upper"}, "signs"),
        ({"sums": np.float16}, "integers"),
        # A phase that is filled out with a weight of zero.
        ({"spare_tap": True}, "special"),
    ],
)
def test_faults_of_deconvolution(fault, pattern):
    keys = "input=1x4x5x5:filters=3:window=3:stride=2:padding=1x1x0x0:dtype=f16"
    op = parse_case(f"deconvolution:{keys}")
    assert failing_patterns(op, scattered) == []
    assert pattern in failing_patterns(op, partial(scattered, **fault))


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("pad:input=2x3", "did you mean 'slice'"),
        ("broadcast:input=1x3", "did you mean 'slice'"),
        ("slice:input=2x3:pad=1", "did you mean 'padding'"),
        ("slice:input=2x3:start=0x-1", "use padding to begin outside"),
        ("slice:input=2x3:size=1x2x3", "one value, or 2 joined by x"),
        ("slice:input=2x3:padding=-1", "crops all of the input along b"),
        ("slice:input=2x3:step=1099511627776:size=3", "reaches too far"),
        ("slice:input=2x3:out_dtype=f16", "keeps its dtype"),
        ("gather:input=2x3:indices=4:axis=x", "no axis x"),
        ("gather:input=2x3x4:indices=1x2x3x4", "write indices=24"),
        ("gather:input=2x3:indices=4:elements=yes", "as in indices=2x3"),
        ("gather:input=2x3:indices=4x4:elements=yes", "4 places along f"),
        ("gather:input=3000000000x1:indices=4", "add index_dtype=i64"),
        ("gather:input=2x32:indices=4:axis=f:weights=q4_0", "whole rows of a matrix"),
        ("resize:input=1x1x4", "needs 'size'"),
        ("resize:input=1x1x4:scale=2:size=5", "makes 4 into 8"),
        ("resize:input=1x1x4:scale=0", "makes 4 into 0"),
        ("resize:input=1x1x4:scale=-0.1", "makes 4 into -0.4"),
        ("resize:input=1x1x4:scale=inf", "too large"),
        ("resize:input=1x1x4:size=8:antialias=yes", "antialias needs mode=linear"),
        ("resize:input=1x1x4:size=8:mode=linear:dtype=i32", "use mode=nearest"),
        ("resize:input=1x1x4:size=8:coordinates=tf_crop_and_resize", "add roi=0x1"),
        ("deconvolution:input=1x4x2:filters=3:window=2:groups=2", "common divisor"),
        ("deconvolution:input=1x4x2:filters=3:window=2:padding=2", "crops all of the output"),
    ],
)
def test_bad_cases_get_advice(text, advice):
    with pytest.raises(InputError, match=advice):
        parse_case(text)
