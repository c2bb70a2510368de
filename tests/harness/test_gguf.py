"""What a GGUF file becomes. models_peer.py holds the reader to the gguf package's writer."""

import random
import re
import struct
import tracemalloc
from collections import Counter
from contextlib import suppress
from math import log, prod

import pytest
from gguf_files import small_model, written
from running import clverify

from clverify.harness.api import InputError, case_ids, parse_case
from clverify.harness.cases.importers.gguf_model import gguf_networks
from clverify.harness.cases.suites.llm import MODELS, llm_networks

LENGTHS = {"prompt": 5, "context": 40}
CACHE = "cache_dtype=f16:layout=byfx"
EXPERTS = dict.fromkeys(("ffn_gate.weight", "ffn_up.weight", "ffn_down.weight")) | {
    "ffn_gate_inp.weight": ((6, 256), "f32"),
    "ffn_gate_exps.weight": ((6, 64, 256), "q4_k"),
    "ffn_up_exps.weight": ((6, 64, 256), "q4_k"),
    "ffn_down_exps.weight": ((6, 256, 64), "q8_0"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gguf"


@pytest.fixture
def decoding(path):
    return lambda settings, tensors: gguf_networks(written(path, settings, tensors), 1, LENGTHS)[1]


def counts(network, *names):
    return {op.id: repeats for _, op, repeats in network.layers if op.name in names}


def cases(network, name):
    return [op for _, op, _ in network.layers if op.name == name]


def test_a_llama_gives_each_layer_of_its_prompt_and_of_decoding(path):
    prompt, decoding = gguf_networks(written(path, *small_model()), 3, LENGTHS)
    rope = "order=bshd:pairs=neighbours:angles=base:context=40"
    expected = [
        ("token_embd", "gather:input=100x256:indices=15:weights=q8_0", 1),
        ("blk.0.attn_norm", "rms_norm:input=15x256", 4),
        ("blk.0.attn_q", "fully_connected:input=15x256:outputs=256:weights=q4_k:bias=none", 2),
        ("blk.0.attn_k", "fully_connected:input=15x256:outputs=128:weights=q4_0:bias=none", 2),
        ("blk.0.attn_v", "fully_connected:input=15x256:outputs=128:weights=q6_k:bias=none", 2),
        ("blk.0.rope_q", f"rope:input=3x5x4x64:{rope}", 2),
        ("blk.0.rope_k", f"rope:input=3x5x2x64:{rope}", 2),
        ("blk.0.cache_k", "reorder:input=15x128:out_dtype=f16", 4),
        ("blk.0.attention", f"attention:input=3x4x5x64+3x2x5x64+3x2x5x64:causal=last:{CACHE}", 2),
        ("blk.0.attn_output", "fully_connected:input=15x256:outputs=256:weights=f16:bias=none", 2),
        ("blk.0.attn_residual", "eltwise:input=15x256+15x256", 4),
        ("blk.0.ffn_gate", "fully_connected:input=15x256:outputs=768:weights=q5_k:bias=none", 4),
        ("blk.0.ffn_glu", "glu:input=15x768+15x768", 2),
        ("blk.0.ffn_down", "fully_connected:input=15x768:outputs=256:weights=mxfp4:bias=none", 2),
        ("output_norm", "rms_norm:input=3x256", 1),
        ("output", "fully_connected:input=3x256:outputs=100:weights=q8_0:bias=none", 1),
    ]
    assert prompt.layers == [(name, parse_case(case), n) for name, case, n in expected]
    assert prompt.uncovered == decoding.uncovered == []
    (attention,) = cases(decoding, "attention")
    assert attention.input_shapes == ((3, 4, 1, 64), (3, 2, 40, 64), (3, 2, 40, 64))
    assert {op.input[0] for op in cases(decoding, "fully_connected")} == {3}


@pytest.mark.parametrize(
    ("dims", "trained", "lengths"),
    [
        ({}, 8192, [(128, 128), (1, 1024)]),
        ({}, 64, [(64, 64), (1, 64)]),
        ({"prompt": 2000}, 8192, [(2000, 2000), (1, 2000)]),
        ({"context": 20}, 8192, [(20, 20), (1, 20)]),
        ({"prompt": 0, "context": 32768}, 8192, [(1, 32768)]),
        ({"prompt": 7, "context": 0}, 8192, [(7, 7)]),
    ],
)
def test_the_lengths_have_defaults_and_zero_leaves_a_phase_out(dims, trained, lengths, path):
    found = case_ids(written(path, *small_model(own={"context_length": trained})), dims=dims)
    attentions = [op for op in map(parse_case, found) if op.name == "attention"]
    assert [(op.queries, op.cache_size) for op in attentions] == lengths


@pytest.mark.parametrize(
    ("dims", "advice"),
    [
        ({"prompt": 9, "context": 8}, "does not fit a context of 8"),
        ({"prompt": 0, "context": 0}, "nothing to run"),
        ({"promt": 8}, "did you mean 'prompt'"),
    ],
)
def test_lengths_that_cannot_be_are_refused(dims, advice, path):
    with pytest.raises(InputError, match=advice):
        case_ids(written(path, *small_model()), dims=dims)


def test_a_qwen_has_biases_head_norms_and_a_head_size_and_output_of_its_own(decoding):
    own = {"attention.key_length": 128, "attention.value_length": 128, "rope.freq_base": 1e6}
    block = {
        "attn_q.bias": ((256,), "f32"),
        **dict.fromkeys(("attn_q_norm.weight", "attn_k_norm.weight"), ((128,), "f32")),
    }
    own |= {"attention.head_count": 2, "attention.head_count_kv": 1}
    settings, tensors = small_model("qwen3", own, block)
    network = decoding(settings, tensors | {"output.weight": ((100, 256), "bf16")})
    products = {name: op for name, op, _ in network.layers if op.name == "fully_connected"}
    assert [name for name, op in products.items() if op.bias != "none"] == ["blk.0.attn_q"]
    assert products["output"].weights.name == "bf16"
    assert [op.input for op in cases(network, "rms_norm")] == [(1, 256), (1, 2, 128), (1, 1, 128)]
    assert {(op.pairs, op.base, op.rotated) for op in cases(network, "rope")} == {
        ("halves", 1e6, 128)
    }
    assert network.uncovered == []


@pytest.mark.parametrize(
    ("scaling", "has_tensor", "expected"),
    [
        ({}, True, (1, True, 1)),
        ({"type": "linear", "factor": 4.0}, False, (0.25, False, 1)),
        ({"type": "none", "factor": 4.0}, False, (1, False, 1)),
        ({"type": "yarn", "factor": 4.0}, False, (1, True, 1 + 0.1 * log(4))),
    ],
)
def test_the_rotation_follows_the_files_scaling(scaling, has_tensor, expected, decoding):
    settings, tensors = small_model(own={f"rope.scaling.{k}": v for k, v in scaling.items()})
    tensors |= {"rope_freqs.weight": ((32,), "f32")} if has_tensor else {}
    network = decoding(settings, tensors)
    for op in cases(network, "rope"):
        assert (op.frequency_scale, op.factors, op.magnitude) == pytest.approx(expected)
    assert (len(cases(network, "rope")), network.uncovered) == (2, [])


def test_a_gemma_2_alternates_windows_and_caps_its_scores_and_logits(decoding):
    norms = dict.fromkeys(("post_attention_norm.weight", "post_ffw_norm.weight"), ((256,), "f32"))
    own = {"attention.sliding_window": 16, "final_logit_softcapping": 32.0}
    network = decoding(*small_model("gemma2", own, norms, blocks=3))
    start = "attention:input=1x4x1x64+1x2x40x64+1x2x40x64:causal=last"
    assert counts(network, "attention", "rms_norm", "glu", "activation") == {
        "activation:input=1x256:activation=linear@16@0": 1,
        "rms_norm:input=1x256": 13,
        f"{start}:window=16:softcap=50:{CACHE}": 2,
        f"{start}:softcap=50:{CACHE}": 1,
        "glu:input=1x768+1x768:gate=gelu_tanh": 3,
        "activation:input=1x100:activation=linear@0.03125@0": 1,
        "activation:input=1x100:activation=hyperbolic_tan": 1,
        "activation:input=1x100:activation=linear@32@0": 1,
    }


@pytest.mark.parametrize(
    ("pattern", "global_blocks"), [(None, 1), (3, 2), ([False] * 6 + [True], 6)]
)
def test_a_gemma_3_rotates_by_another_base_where_it_has_a_window(pattern, global_blocks, decoding):
    own = {"attention.sliding_window": 16, "rope.freq_base": 1e6, "rope.scaling.factor": 8.0}
    own |= {"attention.sliding_window_pattern": pattern} if pattern else {}
    layers = decoding(*small_model("gemma3", own, blocks=7)).layers
    assert {(op.window, op.softcap): n for _, op, n in layers if op.name == "attention"} == {
        (16, 0): 7 - global_blocks,
        (0, 0): global_blocks,
    }
    assert {(op.base, op.frequency_scale): n for _, op, n in layers if op.name == "rope"} == {
        (1e4, 1): 7 - global_blocks,
        (1e6, 0.125): global_blocks,
    }


@pytest.mark.parametrize(("blocks", "scale"), [(45, 32**-0.5), (46, 64**-0.5)])
def test_the_largest_gemma_scales_scores_by_its_width(blocks, scale, decoding):
    own = {"attention.key_length": 32, "attention.value_length": 32, "attention.head_count_kv": 4}
    block = {"attn_q.weight": ((128, 256), "f16")}
    network = decoding(*small_model("gemma2", own, block, blocks))
    assert [op.scale for op in cases(network, "attention")] == pytest.approx([scale] * 2)


def test_a_mixture_gives_products_by_expert_and_its_routing(decoding):
    network = decoding(*small_model("qwen3moe", {"expert_used_count": 2}, EXPERTS))
    assert counts(network, "experts", "softmax", "reduce", "glu") == {
        "softmax:input=1x6": 2,
        "reduce:input=1x2": 2,
        "experts:input=1x256:outputs=64:experts=6:used=2:weights=q4_k": 4,
        "glu:input=1x2x64+1x2x64": 2,
        "experts:input=1x2x64:outputs=256:experts=6:weights=q8_0": 2,
        "reduce:input=1x2x256:axes=f": 2,
    }
    assert {each.kind for each in network.uncovered} == {"top-k"}


def test_a_shared_expert_has_a_gate_of_its_own(decoding):
    shared = {f"ffn_{part}_shexp.weight": ((256, 256), "q4_1") for part in ("gate", "up", "down")}
    shared["ffn_gate_inp_shexp.weight"] = ((256,), "f32")
    network = decoding(*small_model("qwen2moe", {"expert_used_count": 2}, EXPERTS | shared))
    found = counts(network, "fully_connected", "eltwise", "reduce")
    assert found["fully_connected:input=1x256:outputs=256:weights=q4_1:bias=none"] == 6
    assert found["fully_connected:input=1x256:outputs=1:bias=none"] == 2
    assert found["eltwise:input=1x256+1x1:mode=prod"] == 2
    assert "reduce:input=1x2" not in found  # it does not normalise the chosen weights
    assert {each.kind for each in network.uncovered} == {"top-k"}


def test_a_strange_or_missing_tensor_costs_only_its_own_layer(decoding):
    settings, tensors = small_model()
    whole = sum(layer.repeats for layer in decoding(settings, tensors).layers)
    del tensors["blk.0.ffn_up.weight"]
    tensors |= {
        "blk.1.attn_q.weight": ((256, 256), "iq2_xs"),
        "blk.1.ffn_down.weight": ((256, 768), 99),
        "blk.1.novelty.weight": ((7,), "f32"),
    }
    network = decoding(settings, tensors)
    assert {name: reason for name, _, reason in network.uncovered} == {
        "blk.0.ffn_up": "the file lacks its weights",
        "blk.1.attn_q": "there is no codec for its format, iq2_xs",
        "blk.1.ffn_down": "there is no codec for its format, type 99",
        "blk.1.novelty": "it is no part of the llama that is known",
    }
    assert sum(layer.repeats for layer in network.layers) == whole - 3


def test_an_unknown_family_still_gives_its_products(decoding):
    network = decoding(*small_model("novel"))
    found = Counter(op.name for _, op, repeats in network.layers for _ in range(repeats))
    assert found == {"gather": 1, "fully_connected": 14}
    assert {each.reason for each in network.uncovered} == {"the architecture 'novel' is not known"}
    assert "blk.1.ffn_norm" in [each.name for each in network.uncovered]


def test_any_part_of_a_split_file_stands_for_all(path):
    settings, tensors = small_model()
    names, parts = list(tensors), [path.with_name(f"m-0000{n}-of-00003.gguf") for n in (1, 2, 3)]
    for number, part in enumerate(parts):
        own = {"split.no": number, "split.count": 3, "split.tensors.count": len(names)}
        written(part, own | ({} if number else settings), {n: tensors[n] for n in names[number::3]})
    assert case_ids(parts[0]) == case_ids(parts[2]) == case_ids(written(path, settings, tensors))
    parts[1].write_bytes(parts[2].read_bytes())
    with pytest.raises(InputError, match="is not part 2"):
        case_ids(parts[0])
    parts[1].unlink()
    with pytest.raises(InputError, match=r"m-00002-of-00003\.gguf is missing"):
        case_ids(parts[0])
    with pytest.raises(InputError, match="found by their names"):
        case_ids(parts[0].replace(path))


def test_a_file_of_40_gb_without_a_suffix_is_read_in_little_memory(tmp_path):
    settings, tensors = small_model(blocks=32, width=12288)
    tensors["token_embd.weight"] = ((250_000, 12288), "q8_0")
    vocabulary = {"tokenizer.ggml.tokens": ["token"] * 250_000}
    path = written(tmp_path / "sha256-0123", settings | vocabulary, tensors)
    assert path.stat().st_size > 40e9
    tracemalloc.start()
    try:
        found, (_, peak) = case_ids(path, dims={"prompt": 0}), tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        path.unlink()
    assert "fully_connected:input=1x12288:outputs=250000:weights=q8_0:bias=none" in found
    assert peak < 8 << 20


def _patched(place, letter, number):
    size = struct.calcsize(letter)
    return lambda whole: whole[:place] + struct.pack(letter, number) + whole[place + size :]


def _long_list(whole):
    return _patched(whole.index(b"tokens") + 14, "<Q", 2**40)(whole)


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda whole: b"", "is cut short"),
        (lambda whole: whole[:300], "ends inside its header"),
        (lambda whole: whole[:-1], r"is cut short: it has [\d,]+ of [\d,]+ bytes"),
        (lambda whole: b"<!DOCTYPE html>", "is not a GGUF file"),
        (lambda whole: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (lambda whole: b"tjgg" + whole[4:], "from before GGUF"),
        (_patched(4, ">I", 3), "is big-endian"),
        (_patched(4, "<I", 9), "has GGUF version 9"),
        (_patched(8, "<Q", 2**63), "claims .* tensors"),
        (_patched(16, "<Q", 2**33), "claims .* settings"),
        (_patched(24, "<Q", 2**62), "ends inside its header"),
        (_long_list, "claims a list of"),
    ],
)
def test_what_is_no_whole_model_is_refused_with_its_cause(spoil, advice, path):
    settings, tensors = small_model()
    path.write_bytes(spoil(written(path, settings | {"tokens": ["a"]}, tensors).read_bytes()))
    with pytest.raises(InputError, match=advice):
        case_ids(path)


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"llama.block_count": 2**31}, "claims 2,147,483,648 blocks"),
        ({"llama.attention.head_count": 0}, "head_count' cannot be '0'"),
        (
            {"llama.attention.head_count_kv": 4},
            "attn_k.weight has 128 rows, and its heads need 256",
        ),
        ({"llama.rope.freq_base": "large"}, "freq_base' cannot be 'large'"),
        ({"general.architecture": "qwen2"}, "lacks the setting 'qwen2.embedding_length'"),
        ({"general.architecture": 1}, "names no architecture"),
        ({"general.type": "adapter"}, "holds an adapter"),
        ({"general.alignment": 0}, "alignment"),
    ],
)
def test_absurd_settings_are_refused(changes, advice, path):
    settings, tensors = small_model()
    with pytest.raises(InputError, match=advice):
        case_ids(written(path, settings | changes, tensors))


def test_any_damage_gives_cases_or_an_input_error(path, request):
    whole = written(path, *small_model("gemma2", {"expert_used_count": 2}, EXPERTS, 1)).read_bytes()
    rng, header, imported = random.Random(0), whole[:1400], 0
    for _ in range(20 * request.config.option.cases_per_op):
        damaged = bytearray(header)
        damaged[rng.randrange(len(header))] = rng.choice((0, 1, 2, 127, 255, rng.randrange(256)))
        with path.open("r+b") as file:
            file.write(damaged)
        with suppress(InputError):
            imported += bool(case_ids(path, dims={"prompt": 0}))
    assert imported > request.config.option.cases_per_op


def test_the_command_lists_a_model_and_refuses_a_cut_one_in_one_line(path):
    written(path, *small_model())
    done = clverify("sweep", path, "--dim", "prompt=5,context=40", "--list")
    assert done.stdout.split() == case_ids(path, dims=LENGTHS)
    assert re.findall(r"gguf, (.*): 37 of 37 compute nodes covered", done.stderr) == [
        "prompt of 5 tokens",
        "decoding in a context of 40",
    ]
    path.write_bytes(path.read_bytes()[:5000])
    done = clverify("sweep", path)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


def test_the_suite_llm_has_its_models_published_sizes():
    # In billions, without the vocabulary for all but the first.
    published = (0.135, 0.973, 0.358, 29.9, 2.02, 0.698)
    networks = llm_networks(None, {"prompt": 0})
    for model, network, size in zip(MODELS, networks, published, strict=True):
        products = [(op, n) for _, op, n in network.layers if hasattr(op, "outputs")]
        weights = sum(prod(op.weights_shape) * n for op, n in products)
        assert weights / 1e9 == pytest.approx(size, rel=0.005), model.title
        assert {each.kind for each in network.uncovered} <= {"top-k"}
