"""What follows for certain from a node and its operands: attributes, types, shapes and data."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from . import onnx_folding as folding
from . import onnx_library as library
from .onnx_shapes import RULES
from .onnx_values import Node, Result

_RANDOM = ("Random", "Bernoulli", "Multinomial")
# Their operands or results are not tensors.
_CONTAINERS = ("Sequence", "Optional")


def infer(node: Node, opsets: Mapping[str, int], folder: Path) -> Sequence[Result]:
    """Fill in the node and its outputs. The results also hold what is known of other shapes."""
    try:
        results = _results(node, opsets, folder)
    except Exception as error:  # the library raises many kinds on a node that is not valid
        node.fault = " ".join(str(error).split())[:200] or type(error).__name__
        if node.kind in RULES and isinstance(error, ArithmeticError | LookupError | TypeError):
            node.fault = "it lacks an operand or an attribute, or one does not fit"
        results = []
    results = _reshaped(node) or results
    for value in filter(None, node.outputs):
        value.is_constant = node.is_constant
    node.fill(results)
    if node.is_constant and results and not node.fault and node.kind not in RULES:
        folding.fold(node, opsets)
    return results


def _results(node: Node, opsets: Mapping[str, int], folder: Path) -> Sequence[Result]:
    proto, operands = node.proto, node.operands
    schema = library.schema_of(proto.domain, proto.op_type, opsets.get(proto.domain, 1))
    rule, has_graphs = RULES.get(node.kind), bool(library.subgraphs(proto))
    varies = has_graphs or node.kind.startswith(_RANDOM) or not (schema or rule)
    node.is_constant = node.kind in ("Shape", "Size") or (
        not varies and all(value.is_constant for value in operands.values())
    )
    node.attributes = library.written_attributes(proto)
    if schema:
        node.attributes = library.checked_attributes(proto, schema)
    if has_graphs or any(value.shape is None for value in operands.values()):
        return []
    if rule:
        return rule(node)
    if not schema or any(word in node.kind for word in _CONTAINERS):
        return []
    if node.kind == "Constant" and "value" in node.attributes and (output := node.outputs[0]):
        constant = folding.stored(node.attributes["value"], folder)
        output.data = constant.data
        return [Result(constant.element_type, constant.shape)]
    return library.inferred(proto, operands, opsets)


def _reshaped(node: Node) -> list[Result]:
    """A reshape that names every extent gives them, whatever was assumed or lost of its input."""
    source, target = node.operand(0), node.operand(1)
    if node.kind != "Reshape" or not (source and target) or target.data is None:
        return []
    if source.shape is not None and not source.rests_on:
        return []
    if target.data.ndim != 1 or target.data.dtype.kind != "i" or (target.data < 1).any():
        return []
    for value in filter(None, node.outputs):
        value.rests_on = target.rests_on
    return [Result(source.element_type, tuple(target.data.tolist()))]
