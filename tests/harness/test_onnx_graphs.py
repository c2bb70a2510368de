"""Shapes through a whole graph: what is folded, what is assumed, and how sizes are given."""

# ruff: noqa: E402
import logging
import random
from contextlib import suppress

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")

from onnx import TensorProto, helper
from onnx_models import model, node, saved, zeros

from clverify.harness.api import InputError, case_ids, parse_case
from clverify.harness.cases.importers.onnx_model import onnx_networks, read_onnx
from clverify.harness.cases.overrides import Overrides
from clverify.harness.cases.sources import gather
from clverify.harness.engine.listener import Listener
from clverify.harness.engine.request import Request, cases_of
from clverify.harness.engine.settings import Settings
from clverify.harness.plugins.loaded import current_registry

MICROSOFT = {"domain": "com.microsoft"}
MYSTERY = node("Mystery", "x", "m", **MICROSOFT)


@pytest.fixture
def read(tmp_path):
    def network(nodes, inputs, constants=None, declared=None, batch=None, dims=None, **keys):
        made = model(nodes, inputs, constants, **keys)
        made.graph.value_info.extend(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in (declared or {}).items()
        )
        return read_onnx(saved(tmp_path, made), batch, dims or {})

    return network


def inputs_of(network):
    return {name: op.input for name, op, _ in network.layers}


def left_out(network):
    return [each.name for each in network.uncovered]


def subgraph(*nodes, inputs=()):
    inputs, output = map(helper.make_empty_tensor_value_info, inputs), nodes[-1].output[0]
    return helper.make_graph(nodes, "inner", inputs, [helper.make_empty_tensor_value_info(output)])


@pytest.mark.parametrize(
    ("steps", "size"),
    [
        (
            [
                node("Cast", "n", "f", to=TensorProto.FLOAT),
                node("Pow", "f half", "root"),
                node("Cast", "root", "size", to=TensorProto.INT64),
            ],
            6,
        ),
        (
            [
                node("Greater", "n two", "a"),
                node("LessOrEqual", "two n", "b"),
                node("And", "a b", "both"),
                node("Where", "both two n", "size"),
            ],
            2,
        ),
        (
            [
                node("Concat", "two two two", "twos", axis=0),
                node("NonZero", "twos", "places"),
                node("ReduceSum", "places", "sum"),
                node("Reshape", "sum rest", "size"),
            ],
            3,
        ),
    ],
    ids=("Pow", "And", "NonZero"),
)
def test_whatever_is_constant_is_folded(steps, size, read):
    nodes = [
        node("Shape", "x", "n", start=1),
        *steps,
        node("Concat", "size rest", "target", axis=0),
        node("Reshape", "x target", "r"),
        node("Relu", "r"),
    ]
    network = read(nodes, {"x": (1, 36)}, {"half": np.float32(0.5), "two": [2], "rest": [-1]})
    assert inputs_of(network) == {"y": (size, 36 // size)}
    assert (network.uncovered, network.assumptions) == ([], [])


def test_an_unknown_node_costs_only_itself_and_the_assumption_is_told(tmp_path):
    nodes = [node("Neg", "w", "x"), MYSTERY, node("Relu", "m", "r"), node("Tanh", "r")]
    path = saved(tmp_path, model(nodes, {"w": (2, 3)}))
    listed = gather([path], Overrides(), current_registry())
    assert [op.input for op in listed.cases] == [(2, 3)] * 3
    assert list(listed.breakdowns[0].coverage())[1:] == [
        "  warning: assumed shapes or values lie behind 2 covered nodes",
        "  not covered: 1 com.microsoft.Mystery, as no op does this: m",
        "  assumed: float 2x3 from 1 com.microsoft.Mystery: m",
    ]
    assert parse_case(case_ids(path, dims={"m:1": 9})[-1]).input == (2, 9)


def test_a_declared_shape_needs_no_assumption_even_in_names_that_only_the_graph_gives(read):
    nodes = [node("Concat", "w w", "x", axis=1), MYSTERY, node("Relu", "m")]
    declared = {"x": ("n", "inner"), "m": ("n", "2*inner + 1")}
    network = read(nodes, {"w": ("n", 3)}, declared=declared, batch=4)
    assert (inputs_of(network)["y"], network.assumptions, network.resting) == ((4, 13), [], 0)


@pytest.mark.parametrize(
    ("last", "constant", "declared", "shape"),
    [
        (node("MatMul", "r c"), zeros(7, 5), {}, (2, 4, 7)),
        (node("Conv", "r c"), zeros(5, 6, 3), {}, (2, 6, 8)),
        (node("Add", "c r"), zeros(9), {}, (2, 4, 9)),
        (node("Conv", "r c"), zeros(5, 6, 3, 3), {}, (1, 6, 64, 64)),
        (node("Concat", "r c", axis=1), zeros(2, 3, 16), {}, (2, 4, 16)),
        (node("Reshape", "r c"), [2, 4, 2, 8], {}, (2, 4, 16)),
        (node("Neg", "r"), 0, {"y": (5, 6)}, (5, 6)),
    ],
    ids=("product", "convolution", "sum", "image", "join", "reshape", "declaration"),
)
def test_a_later_node_mends_a_guess(last, constant, declared, shape, read):
    nodes = [MYSTERY, node("Relu", "m", "r"), last]
    network = read(nodes, {"x": (2, 4, 8)}, {"c": constant}, declared)
    assert (inputs_of(network)["r"], left_out(network)) == (shape, ["m"])


def test_a_later_node_mends_a_guessed_type(read):
    nodes = [MYSTERY, node("Neg", "m", "n"), node("Add", "n positions", "sum"), node("Tanh", "sum")]
    network = read(nodes, {"x": zeros(1, 5, dtype=np.int64)}, {"positions": zeros(5, 8)})
    assert network.assumptions == [("m", "com.microsoft.Mystery", "float 1x8")]
    assert [(op.dtype, op.output_shape[-1]) for _, op, _ in network.layers] == [("f32", 8)] * 3


def test_an_unknown_node_of_indices_and_a_table_is_taken_for_an_embedding(read):
    nodes = [node("Mystery", "table x", "m", **MICROSOFT), node("Relu", "m")]
    network = read(nodes, {"x": zeros(1, 5, dtype=np.int64)}, {"table": zeros(90, 8)})
    assert [op.id for _, op, _ in network.layers] == ["activation:input=1x5x8:activation=relu"]


def test_a_node_that_contradicts_a_guess_is_not_called_invalid_and_costs_only_itself(read):
    nodes = [
        MYSTERY,
        node("Transpose", "m", "t"),
        node("Reshape", "t target", "flat"),
        node("Relu", "flat"),
    ]
    network = read(nodes, {"x": (2, 3)}, {"target": [5, 7]})
    assert network.uncovered[1].reason.startswith("it does not fit what was assumed for m")
    assert (inputs_of(network)["y"], network.resting) == ((5, 7), 1)


def test_an_unknown_node_does_not_stop_a_new_batch(read):
    network = read([MYSTERY, node("Relu", "m")], {"x": (1, 3)}, None, {"m": (1, 9)}, batch=4)
    assert (inputs_of(network), network.resting) == ({"y": (4, 9)}, 1)


def test_a_count_that_depends_on_the_data_is_assumed(read):
    nodes = [
        node("NonZero", "mask", "places"),
        node("Squeeze", "places zero", "rows"),
        node("Gather", "x rows", "chosen"),
        node("Relu", "chosen"),
    ]
    given = (nodes, {"x": (50, 4), "mask": (50,)}, {"zero": [0]})
    assert inputs_of(read(*given))["y"] == (50, 4)
    assert read(*given).assumptions == [("places", "NonZero", "int64 1x50")]
    assert inputs_of(read(*given, dims={"places:1": 6}))["y"] == (6, 4)


@pytest.mark.parametrize(("dims", "length"), [({}, 16), ({"length": 5}, 5)])
def test_the_shapes_that_come_from_one_run_time_number_agree(dims, length, read):
    nodes = [
        node("ReduceSum", "durations", "total"),
        node("Cast", "total", "length", to=TensorProto.INT64),
        node("Mul", "length two", "twice"),
        node("Concat", "two twice", "target", axis=0),
        node("Expand", "x target", "wide"),
        node("Concat", "two length", "repeats", axis=0),
        node("Tile", "pair repeats", "tiled"),
        node("Add", "wide tiled"),
    ]
    inputs = {"durations": (9,), "x": (1, 1), "pair": (1, 2)}
    network = read(nodes, inputs, {"two": [2]}, dims=dims)
    assert network.layers[-1].op.input_shapes == ((2, 2 * length),) * 2
    assert network.assumptions == [("length", "Cast", f"the value {length}")]


def test_members_of_a_sequence_keep_their_shapes(read):
    nodes = [
        node("SplitToSequence", "x four", "parts", axis=1),
        node("SequenceAt", "parts last", "part"),
        node("Relu", "part"),
    ]
    network = read(nodes, {"x": (3, 10)}, {"four": 4, "last": -1})
    assert (inputs_of(network), network.assumptions) == ({"y": (3, 2)}, [])


def test_a_model_that_is_mostly_left_out_gets_a_warning(tmp_path, caplog):
    def warnings(unknown):
        nodes = [*(node("Hardmax", "x", f"h{n}") for n in range(unknown)), node("Relu", "x")]
        path, settings = saved(tmp_path, model(nodes, {"x": (2, 3)})), Settings(seed=0)
        with caplog.at_level(logging.WARNING, "clverify"):
            cases_of(Request(settings=settings, sources=[path]), Listener())
        return "".join(caplog.messages)

    assert warnings(1) == ""
    assert "most of the model is left out: 2 of 3 compute nodes have no case" in warnings(2)


BRANCHES = {
    "then_branch": subgraph(node("Relu", "x", "inner", name="then")),
    "else_branch": subgraph(node("Concat", "x x", "inner", axis=0, name="else")),
}


@pytest.mark.parametrize(
    ("holds", "dims", "expected", "assumed"),
    [
        (True, {}, {"then": (2, 3), "y": (2, 3)}, []),
        (False, {}, {"else": (2, 3), "y": (4, 3)}, []),
        (None, {"c": 0}, {"else": (2, 3), "y": (4, 3)}, ["c"]),
        (None, {}, {"then": (2, 3), "else": (2, 3), "y": (2, 3)}, ["c", "r"]),
    ],
)
def test_the_branches_of_an_if_read_outer_values(holds, dims, expected, assumed, read):
    nodes = [node("If", "c", "r", **BRANCHES), node("Neg", "r")]
    inputs, constants = ({"c": np.True_}, {}) if holds is None else ({}, {"c": holds})
    network = read(nodes, {"x": (2, 3)} | inputs, constants, dims=dims)
    assert (inputs_of(network), network.uncovered) == (expected, [])
    assert [each.name for each in network.assumptions] == assumed


def test_a_loop_is_valid_and_its_state_is_assumed_to_keep_its_shape(read):
    body = subgraph(node("Add", "state w", "next"), inputs=("turn", "go", "state"))
    body.output.insert(0, body.input[1])
    nodes = [node("Loop", "three  x", "l", body=body), node("Relu", "l")]
    network = read(nodes, {"x": (2, 3), "w": (3,)}, {"three": 3})
    assert (network.uncovered, inputs_of(network)) == (
        [("l", "Loop", "no op does this")],
        {"y": (2, 3)},
    )


@pytest.mark.parametrize(
    ("first", "opset", "shapes"),
    [
        (node("MeanVarianceNormalization", "x", "r"), 13, {}),
        (node("LayerNormalization", "x a b", "r", axis=-1), 11, {"a": 5, "b": 5}),
        (node("GroupNormalization", "x a b", "r", num_groups=2), 18, {"a": 2, "b": 2}),
        (node("Gemm", "x a", "r"), 29, {"a": (5, 5)}),
    ],
    ids=lambda each: getattr(each, "op_type", ""),
)
def test_what_runtimes_or_the_specification_accept_is_valid(first, opset, shapes, read):
    if opset > onnx.defs.onnx_opset_version():
        pytest.skip(f"this onnx has no opset {opset}")
    constants = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
    network = read([first, node("Relu", "r")], {"x": (2, 4, 3, 5)}, constants, opset=opset)
    assert (network.uncovered, network.assumptions) == ([], [])
    assert inputs_of(network)["y"] == (2, 4, 3, 5)


def test_a_pad_may_have_its_axes_in_int32(read):
    constants = {"pads": [1, 2], "axes": np.int32([-1])}
    network = read(
        [node("Pad", "x pads  axes", "p"), node("Relu", "p")], {"x": (2, 3)}, constants, opset=18
    )
    assert (inputs_of(network)["y"], network.uncovered) == ((2, 6), [])


def test_any_rewiring_of_such_a_graph_gives_cases_or_an_input_error(read, request):
    sound = [
        MYSTERY,
        node("If", "c", "r", **BRANCHES),
        node("MatMul", "m w", "p"),
        node("SplitToSequence", "p two", "parts", axis=1),
        node("SequenceAt", "parts n", "part"),
        node("NonZero", "r", "places"),
        node("Concat", "two n", "target", axis=0),
        node("Reshape", "part target", "shaped"),
        node("GroupQueryAttention", "shaped   r r n n", "a k", num_heads=1, **MICROSOFT),
        node("Shape", "k", "s"),
        node("Conv", "a w"),
    ]
    inputs = {"x": (2, 3), "c": np.True_, "n": np.int64([1])}
    names = ["", "w", "two", *inputs, *(name for each in sound for name in each.output)]
    rng, kinds = random.Random(0), [*(each.op_type for each in sound), "Loop", "Range", "Gemm"]
    imported = 0
    for _ in range(10 * request.config.option.cases_per_op):
        nodes = [onnx.NodeProto.FromString(each.SerializeToString()) for each in sound]
        for each in rng.sample(nodes, 3):
            wires = rng.choice((each.input, each.input, each.output))
            wires[rng.randint(0, len(wires)) :] = rng.sample(names, rng.randint(0, 2))
            each.op_type = rng.choice((each.op_type, rng.choice(kinds)))
        nodes.append(node("Relu", "x", "last"))
        with suppress(InputError):
            batch = rng.choice((None, 4))
            network = read(nodes, inputs, {"w": zeros(5, 4), "two": [2]}, batch=batch)
            imported += bool(network.layers)
    assert imported > request.config.option.cases_per_op


def _cached(total):
    """Its masked scores need the mask to be as long as the past and the new tokens together."""
    nodes = [node("Concat", "past new", "keys", axis=1), node("Add", "keys mask")]
    lengths = {"new": "sequence_length", "past": "past_sequence_length", "mask": total}
    return model(nodes, {name: ("batch_size", size) for name, size in lengths.items()})


@pytest.mark.parametrize(
    ("total", "dims", "length"),
    [
        ("total_sequence_length", {"past_sequence_length": 7}, 10),
        ("total_sequence_length", {"total_sequence_length": 10}, 10),
        ("total_sequence_length", {"past_sequence_length": 0}, 3),
        ("past_sequence_length + sequence_length", {"past_sequence_length": 7}, 10),
        ("past_sequence_length + 1", {"past_sequence_length": 7}, 10),
    ],
)
def test_a_caches_lengths_follow_from_one_another(total, dims, length, tmp_path):
    found = case_ids(saved(tmp_path, _cached(total)), batch=2, dims={"sequence_length": 3} | dims)
    assert found[-1] == f"eltwise:input=2x{length}+2x{length}"


def test_a_model_with_a_cache_takes_a_prompt_and_a_context(tmp_path):
    path = saved(tmp_path, _cached("total_sequence_length"))
    prompt, decoding = onnx_networks(path, None, {"prompt": 5, "context": 9})
    assert prompt.layers[-1].op.input == (1, 5)
    assert decoding.layers[0].op.input_shapes == ((1, 8), (1, 1))
    with pytest.raises(InputError, match="'past_sequence_length=N', or --dim prompt=N"):
        case_ids(path, batch=1)
    with pytest.raises(InputError, match="sets sequence_length too"):
        case_ids(path, dims={"prompt": 5, "sequence_length": 5})
    with pytest.raises(InputError, match="less than sequence_length"):
        case_ids(path, batch=1, dims={"sequence_length": 5, "total_sequence_length": 4})


@pytest.mark.parametrize(
    ("written", "dims"),
    [
        ("floor(frames/2) - 1", {"frames": 15}),
        ("n-boxes", {"n-boxes": 6}),
        ("a ** a", {"a ** a": 6}),
    ],
)
def test_an_expression_is_worked_out_or_given_whole(written, dims, read):
    assert inputs_of(read([node("Relu", "x")], {"x": (2, written)}, dims=dims)) == {"y": (2, 6)}


def test_a_4_bit_block_keeps_its_shapes_and_finds_its_caches_head_size(tmp_path):
    nodes = [
        node("SimplifiedLayerNormalization", "x gamma", "normed"),
        node("MatMulNBits", "normed w scales", "qkv", K=32, N=64, block_size=32, **MICROSOFT),
        node("Shape", "mask", "total", start=1),
        node("Cast", "total", "total32", to=TensorProto.INT32),
        node(
            "GroupQueryAttention",
            "qkv   keys values lengths total32",
            "heads present present_values",
            num_heads=2,
            kv_num_heads=1,
            **MICROSOFT,
        ),
        node("SkipSimplifiedLayerNormalization", "x heads gamma", "n   sum", **MICROSOFT),
        node("Neg", "sum", "last"),
        node("Relu", "present"),
    ]
    cache = (1, 1, "past_sequence_length", "kv_cache_dim")
    inputs = {"x": (1, "sequence_length", 32), "mask": (1, "total_sequence_length")}
    inputs |= {"keys": cache, "values": cache, "lengths": zeros(1, dtype=np.int32)}
    constants = {"gamma": zeros(32), "w": zeros(64, 1, 16, dtype=np.uint8), "scales": zeros(64)}
    path = saved(tmp_path, model(nodes, inputs, constants))
    networks = onnx_networks(path, None, {"prompt": 5, "context": 9})
    for network, (tokens, keys) in zip(networks, ((5, 5), (1, 9)), strict=True):
        assert (network.uncovered, network.assumptions) == ([], [])
        assert (inputs_of(network)["last"], inputs_of(network)["y"]) == (
            (1, tokens, 32),
            (1, 1, keys, 16),
        )
