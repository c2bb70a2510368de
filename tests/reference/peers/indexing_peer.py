"""slice, gather, resize and deconvolution against PyTorch, ONNX Runtime, onnx and gguf."""

from itertools import count, islice

import gguf
import numpy as np
import pytest
import torch
from built_in import cases_matching, random_case
from onnx import helper
from onnx.reference import ReferenceEvaluator
from peers.of_onnx_runtime import session_of
from torch.nn import functional

from clverify.harness import api

torch.set_num_threads(1)


def random_cases(name, number, takes):
    drawn = (random_case(name, seed, activations=False) for seed in count())
    return list(islice((op for op in drawn if op.dtype is op.out_dtype and takes(op)), number))


def assert_passes(cases, compute, patterns=None):
    for op in cases:
        statuses = set()
        for pattern in op.patterns():
            if patterns is None or pattern.name in patterns:
                inputs = op.generate(pattern, 0)
                found = api.judge(op.id, inputs, {"output": compute(op, inputs)})
                assert found.status != "fail", (op.id, pattern.name, found.message)
                statuses.add(found.status)
        assert "pass" in statuses, op.id


def model_of(kind, inputs, domain="", **attributes):
    """Of one node. An input of None is left out."""
    names = [f"in_{n}" if each is not None else "" for n, each in enumerate(inputs)]
    feeds = {name: np.asarray(each) for name, each in zip(names, inputs, strict=True) if name}
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(each.dtype), each.shape)
        for name, each in feeds.items()
    ]
    node = helper.make_node(kind, names, ["out"], domain=domain, **attributes)
    graph = helper.make_graph([node], "", declared, [helper.make_empty_tensor_value_info("out")])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def on_onnx_runtime(kind, *inputs, **attributes):
    model, feeds = model_of(kind, inputs, **attributes)
    return session_of(model.SerializeToString()).run(None, feeds)[0]


def on_evaluator(kind, *inputs, **attributes):
    model, feeds = model_of(kind, inputs, **attributes)
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feeds)[0]


def onnx_slice(op, inputs):
    """Pad, as far as the slice reaches; Slice; and Expand along the axes that stand still."""
    lower, upper, rows = op.padding.lower, list(op.padding.upper), []
    for axis, (n, start, step, size) in enumerate(
        zip(op.input, op.start, op.step, op.size, strict=True)
    ):
        if not step or (n == 1 and not (lower[axis] or upper[axis] or start)):
            step, size = 1, 1
        last = start + (size - 1) * step
        upper[axis] += max(0, last + 1 - (lower[axis] + n + upper[axis]))
        rows.append((start, last + 1 if step > 0 else last - 1 if last else -(2**62), axis, step))
    mode = "constant" if op.outside == "zero" else op.outside
    filler = inputs["filler"][0] if op.outside == "constant" else None
    # ONNX Runtime reflects and wraps no further than the input is long.
    if mode in ("reflect", "wrap") and any(
        max(a, b) >= n + min(a, 0) + min(b, 0)
        for a, b, n in zip(lower, upper, op.input, strict=True)
    ):
        kept = (slice(max(-a, 0), min(b, 0) or None) for a, b in zip(lower, upper, strict=True))
        padded = np.pad(inputs["input"][*kept], np.maximum([lower, upper], 0).T, mode)
    else:
        padded = on_onnx_runtime("Pad", inputs["input"], [*lower, *upper], filler, mode=mode)
    sliced = on_onnx_runtime("Slice", padded, *zip(*rows, strict=True))
    return on_onnx_runtime("Expand", sliced, op.size)


def test_slice_is_pad_then_slice_then_expand():
    cases = random_cases("slice", 60, lambda op: op.dtype in ("f32", "i8", "i32", "i64", "bool"))
    assert {op.outside for op in cases} == set(cases[0].keys()["outside"].choices)
    assert_passes(cases, onnx_slice, ("normal", "upper_limit"))


def test_slice_tiles():
    def tile(op, inputs):
        return on_onnx_runtime("Tile", inputs["input"], (2, 4, 3))

    assert_passes(cases_matching("slice:input=3x1x5:size=6x4x15:outside=wrap:dtype=f16,i64"), tile)


def test_gather_is_gather_or_gather_elements():
    def compute(op, inputs):
        kind = "GatherElements" if op.elements else "Gather"
        return on_onnx_runtime(kind, inputs["input"], inputs["indices"], axis=op.place)

    def takes(op):
        return op.dtype != "bf16" and op.index_range != "any" and not op.weights

    assert_passes(random_cases("gather", 40, takes), compute)


def test_rows_of_gguf_tables():
    def compute(op, inputs):
        kind = gguf.GGMLQuantizationType[op.weights.name.upper()]
        return gguf.dequantize(inputs["input"], kind)[inputs["indices"]]

    formats = "q4_0,q4_1,q5_0,q5_1,q8_0,q2_k,q3_k,q4_k,q5_k,q6_k,iq4_nl,iq4_xs,mxfp4"
    pattern = f"gather:input=9x512:indices=2x7:index_range=negative:weights={formats}:dtype=f32,f16"
    assert_passes(cases_matching(pattern), compute)


def test_rows_of_grouped_tables():
    def compute(op, inputs):
        given = [inputs.get(name) for name in ("input", "indices", "scales", "zero_points")]
        keys = {"bits": op.weight_format.bits, "block_size": op.group, "quantize_axis": 1}
        return on_onnx_runtime("GatherBlockQuantized", *given, domain="com.microsoft", **keys)

    pattern = "gather:input=9x128:indices=14:weights=int2,int4,int8:group=16,32"
    cases = cases_matching(f"{pattern}:zero_points=none,packed:index_range=negative:dtype=f32,f16")
    assert_passes(cases, compute)


def onnx_resize(run, op, inputs):
    rank = len(op.size)
    roi = np.float32([0, 0, *op.roi[:rank], 1, 1, *op.roi[rank:]]) if op.roi else None
    target = [np.float32([1, 1, *op.scale])] if op.scale else [None, op.output_shape]
    return run(
        "Resize",
        *(inputs["input"], roi, *target),
        mode=op.mode,
        coordinate_transformation_mode=op.coordinates,
        nearest_mode=op.rounding,
        cubic_coeff_a=op.cubic_a,
        exclude_outside=int(op.exclude_outside),
        antialias=int(op.antialias),
        extrapolation_value=op.extrapolation,
    )


def test_resize_on_the_evaluator():
    def takes(op):
        # It sizes its output by the scale as f32 has it, and lacks the mode that opset 13 dropped.
        by_scale = tuple(int(n * s) for n, s in zip(op.input[2:], op.scale, strict=False))
        is_known = op.coordinates != "tf_half_pixel_for_nn" and by_scale in ((), op.size)
        return is_known and op.dtype in ("f32", "f16", "u8")

    cases = random_cases("resize", 100, takes)
    assert len({op.coordinates for op in cases}) == 6
    patterns = ("ramps", "wide_range", "normal")
    assert_passes(cases, lambda *given: onnx_resize(on_evaluator, *given), patterns)


def test_resize_on_onnx_runtime():
    def takes(op):
        # It copies an axis that keeps its size, whatever the scale or the crop.
        is_plain = all(n != size for n, size in zip(op.input[2:], op.size, strict=True))
        ranks = {"nearest": (3, 4, 5), "linear": (4, 5), "cubic": (4,)}[op.mode]
        is_plain &= not (op.mode == "linear" and op.exclude_outside and not op.antialias)
        return is_plain and op.dtype == "f32" and len(op.input) in ranks

    cases = random_cases("resize", 60, takes)
    assert_passes(cases, lambda *given: onnx_resize(on_onnx_runtime, *given))


@pytest.mark.parametrize(
    ("keys", "options"),
    [
        ("coordinates=asymmetric:rounding=floor", {"mode": "nearest"}),
        ("rounding=round_prefer_ceil", {"mode": "nearest-exact"}),
        ("mode=linear", {"mode": "bilinear"}),
        ("mode=cubic", {"mode": "bicubic"}),
        ("mode=linear:coordinates=align_corners", {"mode": "bilinear", "align_corners": True}),
        ("mode=cubic:coordinates=align_corners", {"mode": "bicubic", "align_corners": True}),
        ("mode=linear:antialias=yes:exclude_outside=yes", {"mode": "bilinear", "antialias": True}),
        (
            "mode=cubic:cubic_a=-0.5:antialias=yes:exclude_outside=yes",
            {"mode": "bicubic", "antialias": True},
        ),
    ],
)
def test_resize_on_pytorch(keys, options):
    def compute(op, inputs):
        return functional.interpolate(torch.from_numpy(inputs["input"]), op.size, **options)

    sizes = "input=2x3x12x41,1x1x3x2999:size=24x82,5x13,36x123,7x1000"
    assert_passes(cases_matching(f"resize:{sizes}:{keys}"), compute)


def test_deconvolution_on_pytorch():
    def compute(op, inputs):
        given = {name: torch.from_numpy(each.astype(np.float32)) for name, each in inputs.items()}
        transposed = getattr(functional, f"conv_transpose{len(op.window)}d")
        keys = {"stride": op.stride, "dilation": op.dilation, "groups": op.groups}
        whole = transposed(given["input"], given["weights"], **keys)
        sides = zip(op.padding.lower, op.padding.upper, op.output_padding, strict=True)
        ends = [n for lower, upper, more in reversed(list(sides)) for n in (-lower, more - upper)]
        bias = given["bias"].reshape(-1, *[1] * len(op.window)) if "bias" in given else 0
        return functional.pad(whole, ends) + bias

    assert_passes(random_cases("deconvolution", 20, lambda op: op.flops < 3e5), compute)


def test_deconvolution_on_onnx_runtime():
    def compute(op, inputs):
        return on_onnx_runtime(
            "ConvTranspose",
            *inputs.values(),
            strides=op.stride,
            dilations=op.dilation,
            pads=op.padding.lower + op.padding.upper,
            output_padding=op.output_padding,
            group=op.groups,
        )

    def takes(op):
        return (
            op.dtype == "f32" and op.flops < 3e6 and min(op.padding.lower + op.padding.upper) >= 0
        )

    cases = random_cases("deconvolution", 25, takes)
    assert_passes(cases, compute, ("signs", "integers", "special", "normal"))
