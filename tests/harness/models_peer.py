"""Whole models against ONNX Runtime, onnx and gguf. `tox -e onnx` runs this file."""

import warnings
from pathlib import Path

import gguf
import numpy as np
import onnx
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx_models import LIGHT_MODELS, model, node, zeros
from running import clverify

from clverify.harness.api import InputError
from clverify.harness.cases.importers.gguf_header import GGML_TYPES, read_header
from clverify.harness.cases.importers.gguf_model import gguf_networks
from clverify.harness.cases.importers.onnx_graph import Graph
from clverify.harness.cases.importers.onnx_model import read_onnx


def walked(made, inputs):
    """Its nodes, and their outputs by name."""
    shapes = {name: each.shape for name, each in inputs.items()}
    nodes = Graph(made, Path(), shapes, {}).nodes()
    return nodes, {value.name: value for each in nodes for value in each.outputs if value}


def described(array):
    return array.shape, helper.np_dtype_to_tensor_dtype(array.dtype)


def require_the_runtimes_shapes(made, inputs):
    """Of every value, with nothing declared and nothing assumed."""
    del made.graph.output[:], made.graph.value_info[:]
    _, values = walked(made, inputs)
    made.graph.output.extend(map(helper.make_empty_tensor_value_info, values))
    results = onnxruntime.InferenceSession(made.SerializeToString()).run(None, inputs)
    for value, result in zip(values.values(), results, strict=True):
        assert (value.shape, value.element_type, value.rests_on) == (*described(result), ""), (
            value.name
        )
        if value.data is not None:
            np.testing.assert_allclose(value.data, result, 1e-5, err_msg=value.name)


def _arrays(infos, values):
    found = {}
    for info, value in zip(infos, values, strict=True):
        if isinstance(value, onnx.TensorProto):
            found[info.name] = numpy_helper.to_array(value)
        elif isinstance(value, np.ndarray | np.generic):
            found[info.name] = np.asarray(value)
    return found


def test_no_node_test_is_called_invalid_and_each_shape_is_right_or_told_as_assumed():
    """Those that spell a node out in others are whole graphs of shape arithmetic."""
    with warnings.catch_warnings(action="ignore"):
        tests = collect_testcases(None)
    wrong, certain, total = {}, 0, 0
    for test in tests:
        graph, (given, expected) = test.model.graph, test.data_sets[0]
        inputs, outputs = _arrays(graph.input, given), _arrays(graph.output, expected)
        for output in graph.output:
            output.ClearField("type")
        del graph.value_info[:]
        graph.initializer.extend(
            numpy_helper.from_array(each, name)
            for name, each in list(inputs.items())[1:]
            if each.size <= 8 and each.dtype.kind in "if"
        )
        nodes, values = walked(test.model, inputs)
        if faults := [each.fault for each in nodes if each.fault and not each.rests_on]:
            wrong[test.name] = faults
        for name, result in outputs.items():
            total += 1
            if (value := values[name]).shape is not None and not value.rests_on:
                certain += 1
                if value.shape != result.shape:
                    wrong[test.name] = (value.shape, result.shape)
    assert wrong == {}
    assert certain > 0.9 * total


def u8(*shape):
    return zeros(*shape, dtype=np.uint8)


def ones(*shape):
    return np.ones(shape, np.float32)


ONE, I32 = np.float32(1), np.int32
# ONNX Runtime's nodes, or forms of them, that no case covers: operands, outputs and attributes.
CONTRIB = [
    ("Attention", [ones(2, 3, 8), ones(8, 28), ones(28)], 1, {"qkv_hidden_sizes": [8, 8, 12]}),
    ("Attention", [ones(2, 3, 8), ones(8, 24), ones(24), None, ones(2, 2, 2, 5, 4)], 2, {}),
    ("QAttention", [u8(2, 3, 8), u8(8, 24), ones(24), ONE, ONE], 1, {}),
    ("MultiHeadAttention", [ones(2, 3, 8), ones(2, 2, 7, 4), ones(2, 2, 7, 4)], 1, {}),
    (
        "EmbedLayerNormalization",
        [I32([[0, 1, 2]]), None, ones(9, 8), ones(5, 8), None, ones(8), ones(8)],
        3,
        {},
    ),
    ("SkipLayerNormalization", [ones(2, 3, 8), ones(2, 3, 8), ones(8)], 1, {}),
    ("FusedConv", [ones(1, 2, 9), ones(4, 2, 3)], 1, {"strides": [2], "activation": "Relu"}),
    ("FusedGemm", [ones(2, 3), ones(5, 3)], 1, {"transB": 1, "activation": "Relu"}),
    ("FusedMatMul", [ones(4, 2, 3), ones(2, 4, 5)], 1, {"transA": 1, "transBatchA": 1}),
    ("QGemm", [u8(2, 3), ONE, u8(), u8(3, 5), ONE, u8()], 1, {}),
    ("QGemm", [u8(2, 3), ONE, u8(), u8(3, 5), ONE, u8(), None, ONE, u8()], 1, {}),
    ("QLinearGlobalAveragePool", [u8(1, 5, 6, 3), ONE, u8(), ONE, u8()], 1, {"channels_last": 1}),
    (
        "QLinearConv",
        [u8(1, 7, 6, 3), ONE, u8(), u8(4, 3, 2, 2), ONE, u8(), ONE, u8()],
        1,
        {"channels_last": 1},
    ),
    ("NhwcMaxPool", [u8(1, 7, 6, 3)], 1, {"kernel_shape": [2, 3]}),
]


@pytest.mark.parametrize(
    ("kind", "operands", "count", "attributes"), CONTRIB, ids=[c[0] for c in CONTRIB]
)
def test_a_contrib_nodes_shapes_are_the_runtimes(kind, operands, count, attributes):
    names = ["" if each is None else f"x{n}" for n, each in enumerate(operands)]
    inputs = {name: np.asarray(each) for name, each in zip(names, operands, strict=True) if name}
    heads = {"num_heads": 2} if kind.endswith("Attention") else {}
    outputs = " ".join(f"y{n}" for n in range(count))
    only = node(kind, " ".join(names), outputs, domain="com.microsoft", **attributes, **heads)
    require_the_runtimes_shapes(model([only], inputs), inputs)


@pytest.fixture(scope="module")
def mini_lms():
    names = ("onnx/model.onnx", "onnx/model_quantized.onnx")
    return [Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", name)) for name in names]


def test_mini_lm_is_wholly_covered_and_has_the_runtimes_shapes(mini_lms):
    for path in mini_lms:
        network, made = read_onnx(path, 2, {"sequence_length": 16}), onnx.load(path)
        assert (network.uncovered, network.assumptions) == ([], [])
        products = [n for _, op, n in network.layers if op.name in ("fully_connected", "gemm")]
        assert sum(products) == 48
        inputs = {each.name: np.ones((2, 16), np.int64) for each in made.graph.input}
        require_the_runtimes_shapes(made, inputs)


@pytest.mark.long
def test_the_ten_models_pass(mini_lms, device):
    sizes = ("--batch", 1, "--dim", "sequence_length=128")
    done = clverify("sweep", *LIGHT_MODELS, mini_lms[0], *sizes, "--strict")
    assert done.returncode == 0, done.stdout


def test_the_formats_have_ggufs_names_and_sizes():
    for number, ours in GGML_TYPES.items():
        kind = gguf.GGMLQuantizationType(number)
        assert ours == (kind.name.lower(), *gguf.GGML_QUANT_SIZES[kind])


def write_gguf(path, architecture, **options):
    """With every tensor of a block that the package lists for it, under the package's names."""
    writer, kinds = (
        gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture], **options),
        gguf.MODEL_TENSOR,
    )
    writer.add_block_count(2)
    writer.add_embedding_length(64)
    writer.add_head_count(2)
    writer.add_head_count_kv([2, 2])
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_rope_freq_base(5e4)
    writer.add_rope_dimension_count(16)
    writer.add_rope_scaling_factor(2.0)
    writer.add_expert_used_count(2)
    writer.add_sliding_window(8)
    writer.add_attn_logit_softcapping(20.0)
    writer.add_token_list(["a", "é" * 5000])
    writer.add_array("nested", [[1, 2], [3]])
    listed = set(gguf.MODEL_TENSORS[architecture])
    unused = {kinds.ATTN_ROT_EMBD, kinds.FFN_GATE_UP_EXP}
    if kinds.ATTN_Q in listed:
        unused.add(kinds.ATTN_QKV)
    if kinds.FFN_GATE_INP in listed:
        unused |= {kinds.FFN_GATE, kinds.FFN_UP, kinds.FFN_DOWN}
    for kind in sorted(listed - unused):
        for name in sorted({gguf.TENSOR_NAMES[kind].format(bid=n) for n in range(2)}):
            if name.endswith(("norm", "freqs", "inp_shexp")):
                writer.add_tensor(f"{name}.weight", zeros(64))
            else:
                rows = (64, 64) if name.endswith("exps") else (192 if "qkv" in name else 64,)
                stored = gguf.GGMLQuantizationType.Q4_0
                writer.add_tensor(f"{name}.weight", u8(*rows, 36), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize(
    "family",
    ["LLAMA", "QWEN", "QWEN2", "QWEN2MOE", "QWEN3", "QWEN3MOE", "GEMMA", "GEMMA2", "GEMMA3"],
)
def test_every_tensor_that_gguf_lists_for_a_family_has_a_layer(family, tmp_path):
    path = write_gguf(tmp_path / "m.gguf", gguf.MODEL_ARCH[family])
    assert read_header(path).tensors == {
        each.name: (tuple(each.shape[::-1]), each.tensor_type.name.lower())
        for each in gguf.GGUFReader(path).tensors
    }
    for network in gguf_networks(path, None, {}):
        assert {each.kind for each in network.uncovered} <= {"top-k"}
        ops = {op.name: op for _, op, _ in network.layers[::-1]}
        assert (ops["rope"].rotated, ops["rope"].base) == (16, 1e4 if family == "GEMMA3" else 5e4)
        assert ops["attention"].window == (8 if family in ("GEMMA2", "GEMMA3") else 0)
        assert ops["attention"].softcap == (20 if family == "GEMMA2" else 0)


def test_ggufs_split_and_big_endian_files_are_recognised(tmp_path):
    family = gguf.MODEL_ARCH.GEMMA3
    whole = read_header(write_gguf(tmp_path / "whole.gguf", family))
    write_gguf(tmp_path / "m.gguf", family, split_max_tensors=9, small_first_shard=True)
    parts = sorted(tmp_path.glob("m-*"))
    split = read_header(parts[-1])
    assert (split.tensors, split.files) == (whole.tensors, parts)
    with pytest.raises(InputError, match="big-endian"):
        read_header(write_gguf(tmp_path / "big.gguf", family, endianess=gguf.GGUFEndian.BIG))
