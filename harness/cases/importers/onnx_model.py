"""Reads an ONNX model's layers. Importing this module needs the onnx package."""

from collections.abc import Mapping
from pathlib import Path

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from ....reference.errors import InputError, errors_at, quoted
from ....reference.op import Op
from ....reference.tensors.tensor import Shape
from .network import Layer, Network, Uncovered, distinct
from .onnx_batch import NewBatch
from .onnx_graph import Graph, dimensions
from .onnx_nodes import CASES, operand
from .onnx_products import PRODUCTS, operands_of
from .onnx_values import Node

# Protocol buffers hold no more.
_MOST_BYTES = 2 << 30
_MOST_NODES = 200_000
_LFS_POINTER = b"version https://git-lfs"
_RESHAPING = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout")


def _load(path: Path) -> onnx.ModelProto:
    if not path.is_file():
        raise InputError(f"there is no model {quoted(str(path))}; check its path")
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is over the 2 GB that an ONNX file can hold")
    if (content := path.read_bytes()).startswith(_LFS_POINTER):
        raise InputError(f"{path} is a Git LFS pointer, and not the model; run `git lfs pull`")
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
    graph = model.graph
    names = [each.domain for each in model.opset_import]
    names += [n for e in graph.node for n in (e.name, e.op_type, e.domain, *e.input, *e.output)]
    names += [
        str(n) if isinstance(n, int) else n
        for e in graph.input
        for n in (e.name, *(dimensions(e) or ()))
    ]
    return all(isinstance(name, str) for name in names)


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


class _Sizes:
    """The shapes of a model's inputs, from the file and from what the user gives."""

    def __init__(self, graph: onnx.GraphProto, batch: int | None, dims: Mapping[str, int]) -> None:
        stored = {each.name for each in graph.initializer}
        self.written = {
            each.name: [size if size != "" else f"{each.name}:{n}" for n, size in enumerate(shape)]
            for each in graph.input
            if each.name not in stored and (shape := dimensions(each)) is not None
        }
        self.names = dict.fromkeys(
            n for s in self.written.values() for n in s if isinstance(n, str)
        )
        shapes = [shape for shape in self.written.values() if shape]
        self._least_rank = min(2, max(map(len, shapes), default=2))
        firsts = [shape[0] for shape in shapes if len(shape) >= self._least_rank]
        self.batch_names = [size for size in firsts if isinstance(size, str) and size not in dims]
        self.sizes = {**dict.fromkeys(self.batch_names if batch else (), batch or 0), **dims}
        fixed = [size for size in firsts if isinstance(size, int) and size]
        self.fixed_batch = fixed[0] if fixed and not self.batch_names else None

    def require_all(self, path: Path) -> None:
        if missing := [name for name in self.names if name not in self.sizes]:
            options = dict.fromkeys(
                "--batch N" if name in self.batch_names else f"--dim {quoted(f'{name}=N')}"
                for name in missing[:8]
            )
            named = ", ".join(map(quoted, missing[:8]))
            raise InputError(f"{path} leaves {named} open; add {' '.join(options)}")

    def shapes(self, batch: int | None = None) -> dict[str, Shape]:
        """`batch` replaces the fixed one."""
        shapes = {}
        for name, written in self.written.items():
            shape = [self.sizes[size] if isinstance(size, str) else size for size in written]
            if batch and len(shape) >= self._least_rank and written[0] == self.fixed_batch:
                shape[0] = batch
            shapes[name] = tuple(shape)
        return shapes


def read_onnx(path: Path, batch: int | None, dims: Mapping[str, int]) -> Network:
    model = _load(path)
    sizes = _Sizes(model.graph, batch, dims)
    sizes.require_all(path)
    nodes = Graph(model, path.parent, sizes.shapes(), sizes.sizes).nodes()
    if batch and sizes.fixed_batch and batch != sizes.fixed_batch:
        change = NewBatch(sizes.fixed_batch, batch, nodes)
        with errors_at(f"{path}: "):
            nodes = Graph(model, path.parent, sizes.shapes(batch), sizes.sizes, change).nodes()
    computing = [node for node in nodes if not _is_passed_over(node)]
    network = Network(passed_over=len(nodes) - len(computing), files=[path], dims=list(sizes.names))
    cases: dict[Node, Op | str] = {node: _case_or_reason(node) for node in computing}
    fused = _fused([n for n, case in cases.items() if n.kind in PRODUCTS and isinstance(case, Op)])
    for node, case in cases.items():
        if node in fused:
            network.fused += 1
        elif isinstance(case, Op):
            network.layers.append(Layer(node.name, case))
        else:
            network.uncovered.append(Uncovered(node.name, node.written_kind, case))
    network.layers = distinct(network.layers)
    return network


def _is_passed_over(node: Node) -> bool:
    if node.fault or node.is_constant:
        return not node.fault
    if node.kind in ("Cast", "CastLike"):
        types = {value.element_type if value else 0 for value in (*node.inputs[:1], *node.outputs)}
        return len(types) == 1 and all(types)
    if node.kind == "Dropout" and (training := operand(node, 2)):
        return training.data is not None and not training.data.any()
    return node.kind in _RESHAPING


def _case_or_reason(node: Node) -> Op | str:
    if node.fault:
        return f"it is not valid: {node.fault}"
    try:
        if node.kind in PRODUCTS:
            return PRODUCTS[node.kind](node, operands_of(node))
        return CASES[node.kind](node) if node.kind in CASES else "no op does this"
    except InputError as error:
        return str(error).partition(";")[0]
    except (IndexError, KeyError, TypeError, ValueError):
        # The library does not check every operand and attribute of every opset.
        return "its operands or attributes are not valid"


def _fused(products: list[Node]) -> set[Node]:
    """The nodes that quantise for 8-bit products, or dequantise for them alone."""
    around = {product: operands_of(product).around for product in products}
    return {
        node
        for nodes in around.values()
        for node in nodes
        if node.kind == "QuantizeLinear"
        or all(user and around.get(user) for v in node.outputs if v for user in v.consumers)
    }
