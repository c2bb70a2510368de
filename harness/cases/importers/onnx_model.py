"""Reads an ONNX model's layers. Importing this module needs the onnx package."""

from collections.abc import Mapping
from pathlib import Path

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from ....reference.errors import InputError, errors_at
from . import lengths
from .model_files import opened_model
from .network import Layer, Network, Uncovered, distinct
from .onnx_batch import NewBatch
from .onnx_branches import graphs_within
from .onnx_cases import cases_of
from .onnx_graph import Graph
from .onnx_library import dimensions
from .onnx_sizes import Inputs
from .onnx_values import Node

# Protocol buffers hold no more.
_MOST_BYTES = 2 << 30
_MOST_NODES = 200_000


def _load(path: Path) -> onnx.ModelProto:
    with opened_model(path) as file:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is over the 2 GB that an ONNX file can hold")
        content = file.read()
    try:
        model = onnx.load_model_from_string(content)
    except (DecodeError, UnicodeDecodeError):
        model = onnx.ModelProto()
    # The opsets are stored after the graph, so a file that ends between the two has none.
    if not model.HasField("graph") or not model.opset_import or not _has_text_names(model):
        raise InputError(f"{path} is not an ONNX model, or is cut short or damaged")
    if model.functions:
        model = _inlined(model, path)
    if len(model.graph.node) > _MOST_NODES:
        raise InputError(f"{path} has over {_MOST_NODES:,} nodes; split the model up")
    return model


def _has_text_names(model: onnx.ModelProto) -> bool:
    """Protocol buffers give bytes for a name that is not UTF-8."""
    names: list[object] = [each.domain for each in model.opset_import]
    for graph in graphs_within(model.graph):
        names += (n for e in graph.node for n in (e.name, e.op_type, e.domain, *e.input, *e.output))
        names += (each.name for each in graph.initializer)
        infos = (*graph.input, *graph.value_info, *graph.output)
        names += (n for each in infos for n in (each.name, *(dimensions(each) or ())))
    return not any(isinstance(name, bytes) for name in names)


def _inlined(model: onnx.ModelProto, path: Path) -> onnx.ModelProto:
    sizes: dict[tuple[str, str], int] = {}
    bodies = {(each.domain, each.name): each.node for each in model.functions}

    def size(node: onnx.NodeProto) -> int:
        if (key := (node.domain, node.op_type)) in bodies and key not in sizes:
            sizes[key] = _MOST_NODES + 1  # what a function that calls itself comes to
            sizes[key] = sum(map(size, bodies[key]))
        return sizes.get(key, 1)

    try:
        if sum(map(size, model.graph.node)) > _MOST_NODES:
            raise ValueError(f"they come to over {_MOST_NODES:,} nodes")
        return onnx.inliner.inline_local_functions(model)
    except Exception as error:  # the library raises many kinds
        raise InputError(f"cannot put the functions of {path} in place: {error}") from None


def read_onnx(path: Path, batch: int | None, dims: Mapping[str, int]) -> Network:
    """At the sizes that the model's own dimensions are given."""
    return _network(_load(path), path, batch, dims)


def onnx_networks(path: Path, batch: int | None, dims: Mapping[str, int]) -> list[Network]:
    """One, or one for each phase of a language model that is given a prompt or a context."""
    model = _load(path)
    inputs = Inputs(model.graph, path)
    named = [name for name in lengths.NAMES if name in dims and name not in inputs.names]
    if not (named and inputs.new and inputs.past):
        return [_network(model, path, batch, dims)]
    if clashing := [name for name in (inputs.new, inputs.past, inputs.total) if name in dims]:
        raise InputError(f"--dim {named[0]} sets {clashing[0]} too; give one of them")
    networks = []
    for phase in lengths.phases(dims):
        own = {inputs.new: phase.tokens, inputs.past: phase.keys - phase.tokens}
        networks.append(network := _network(model, path, batch or 1, {**dims, **own}))
        network.part, network.dims = phase.title, [*network.dims, *lengths.NAMES]
    return networks


def _network(
    model: onnx.ModelProto, path: Path, batch: int | None, dims: Mapping[str, int]
) -> Network:
    inputs = Inputs(model.graph, path)
    sizes, saved_batch = inputs.sizes(batch, dims), inputs.fixed_batch(dims)
    graph = Graph(model, path.parent, inputs.shapes(sizes, {}), sizes)
    nodes = graph.nodes()
    if batch and saved_batch and batch != saved_batch:
        shapes = inputs.shapes(sizes, {saved_batch: batch})
        graph = Graph(model, path.parent, shapes, sizes, NewBatch(saved_batch, batch, nodes))
        with errors_at(f"{path}: "):
            nodes = graph.nodes()
    cases = cases_of(nodes)
    network = Network(
        passed_over=len(nodes) - len(cases),
        assumptions=graph.guesses.that_matter(nodes),
        dims=[*inputs.names, *graph.guesses.dims],
        files=[path],
    )
    for node, own in cases.items():
        if isinstance(own, str):
            network.uncovered.append(Uncovered(node.name, node.kind, _reason(node, own)))
            continue
        network.layers += (Layer(node.name, op) for op in own)
        network.fused += not own
        network.further += len(own[1:])
        network.resting += bool(node.rests_on)
    if not network.layers and (empty := [name for name in inputs.names if dims.get(name) == 0]):
        raise InputError(f"{path} computes nothing with {empty[0]}=0; use values of 1 or more")
    network.layers = distinct(network.layers)
    return network


def _reason(node: Node, reason: str) -> str:
    """A node is not called invalid for what may be a wrong guess."""
    guessed = next((value.rests_on for value in node.inputs if value and value.rests_on), "")
    if node.fault and guessed:
        return f"it does not fit what was assumed for {guessed} ({node.fault})"
    return reason
