"""The results of nodes that the onnx library cannot infer: mostly ONNX Runtime's own.

A rule gets a node whose operands all have shapes. It may raise anything if the node is not valid.
"""

from collections.abc import Callable, Sequence
from functools import partial

from onnx import TensorProto, helper

from ....reference.tensors.tensor import Shape
from .onnx_library import inferred, schema_of
from .onnx_values import ORT, Node, Result, Value, shape_in

Rule = Callable[[Node], Sequence[Result]]

# In it, the standard nodes that ONNX Runtime's are built on have all of their attributes.
_OPSET = 19


def _type(node: Node, place: int, otherwise: int = 0) -> int:
    value = node.operand(place)
    return value.element_type if value else otherwise


def _same(node: Node, typed_by: int = 0, otherwise: int = 0) -> list[Result]:
    return [Result(_type(node, typed_by, otherwise), node.operand_shape(0))] * len(node.outputs)


def _norm(node: Node) -> list[Result]:
    """The result, then its statistics; a norm that adds a residual ends with the sum."""
    shape = node.operand_shape(0)
    kept = node.attributes.get("axis", -1) % len(shape)
    statistic = Result(TensorProto.FLOAT, shape[:kept] + (1,) * (len(shape) - kept))
    return [result := Result(_type(node, 0), shape), statistic, statistic, result]


def _embedding(node: Node) -> list[Result]:
    tokens = node.operand_shape(0)
    result = Result(_type(node, 2), (*tokens, node.operand_shape(2)[1]))
    return [result, Result(TensorProto.INT32, tokens[:1]), result]


def _halved(node: Node) -> list[Result]:
    *outer, last = node.operand_shape(0)
    return [Result(_type(node, 0), (*outer, last // 2))]


def _packed_product(node: Node) -> list[Result]:
    *rows, terms = node.operand_shape(0)
    if terms != node.attributes["K"]:
        raise ValueError(
            f"its input has rows of {terms}, and its weights of {node.attributes['K']}"
        )
    return [Result(_type(node, 0), (*rows, node.attributes["N"]))]


def _packed_gather(node: Node) -> list[Result]:
    table = list(node.operand_shape(0))
    if _type(node, 0) == TensorProto.UINT8:
        table[-1] *= 8 // node.attributes.get("bits", 4)
    axis = node.attributes.get("gather_axis", 0) % len(table)
    return [Result(_type(node, 2), (*table[:axis], *node.operand_shape(1), *table[axis + 1 :]))]


def _grouped_attention(node: Node) -> list[Result]:
    (batch, tokens, width), past = node.operand_shape(0), node.operand_shape(3)
    heads, groups = node.attributes["num_heads"], node.attributes["kv_num_heads"]
    size = width // (heads if node.operand(1) else heads + 2 * groups)
    for cache in filter(None, node.inputs[3:5] if past[3:] == (0,) else ()):
        cache.shape = (*past[:3], size)  # the model leaves the size of its heads open
    before, total = past[2] if past else 0, node.operand(6)
    length = before + tokens
    # Past and present may be one buffer, which is then longer than all the tokens.
    if total and total.data is not None:
        length = max(before, int(total.data.item()))
    present = Result(_type(node, 3, _type(node, 0)), (batch, groups, length, size))
    return [Result(_type(node, 0), (batch, tokens, heads * size)), present, present]


def _multi_head_attention(node: Node) -> list[Result]:
    query, key, value, past = map(node.operand_shape, (0, 1, 2, 6))
    (batch, tokens), heads = query[:2], node.attributes["num_heads"]
    # Five axes hold packed heads, and four a cache that is used as it is.
    size = query[-1] if len(query) == 5 else query[2] // heads
    value_size = size if not value else value[3] if len(value) == 4 else value[2] // heads
    length = tokens if not key else key[2] if len(key) == 4 else key[1]
    if past:
        length = past[2] if node.operand(8) else past[2] + length
    present = [(batch, heads, length, size), (batch, heads, length, value_size)]
    shapes = [(batch, tokens, heads * value_size), *present, (batch, heads, tokens, length)]
    return [Result(_type(node, 0), shape) for shape in shapes]


def _attention(node: Node) -> list[Result]:
    """The standard one. Without a past, the library leaves its present open."""
    query, key, value, past = map(node.operand_shape, (0, 1, 2, 4))
    if is_flat := len(query) == 3:
        counts = (node.attributes[f"{name}_num_heads"] for name in ("q", "kv", "kv"))
        query, key, value = (
            (batch, heads, tokens, width // heads)
            for (batch, tokens, width), heads in zip((query, key, value), counts, strict=True)
        )
    (batch, heads, tokens, _), length = query, key[2] + (past[2] if past else 0)
    result = (batch, tokens, heads * value[3]) if is_flat else (batch, heads, tokens, value[3])
    return [
        Result(_type(node, 0), result),
        Result(_type(node, 1), (*key[:2], length, key[3])),
        Result(_type(node, 2), (*value[:2], length, value[3])),
        Result(_type(node, 0), (batch, heads, tokens, length)),
    ]


def _projecting_attention(node: Node, past_place: int, typed_by: int) -> list[Result]:
    (batch, tokens, _), past = node.operand_shape(0), node.operand_shape(past_place)
    width = node.attributes.get("qkv_hidden_sizes", [node.operand_shape(1)[1] // 3])[-1]
    heads, length = node.attributes["num_heads"], tokens
    if past:
        length = past[3] if node.attributes.get("past_present_share_buffer") else past[3] + tokens
    shapes = ((batch, tokens, width), (2, batch, heads, length, width // heads))
    return [Result(_type(node, typed_by), shape) for shape in shapes]


def _standard_shape(kind: str, shapes: Sequence[Shape], node: Node) -> Shape:
    """What that standard node gives with these operands, and the attributes that it shares."""
    schema = schema_of("", kind, _OPSET)
    operands = {f"x{n}": Value(TensorProto.FLOAT, shape) for n, shape in enumerate(shapes)}
    proto = helper.make_node(kind, list(operands), ["y"])
    proto.attribute.extend(
        a for a in node.proto.attribute if schema and a.name in schema.attributes
    )
    if (shape := shape_in(inferred(proto, operands, {"": _OPSET})[0].outline)) is None:
        raise ValueError("its operands do not fit")
    return shape


def _like(
    kind: str,
    places: slice,
    node: Node,
    typed_by: int | None = None,
    *,
    channels_last: bool = False,
) -> list[Result]:
    """`typed_by` is an operand of the result's type, without which that is f32."""
    values = [value for value in node.inputs[places] if value]
    shapes = [value.shape or () for value in values]
    if channels_last := channels_last or bool(node.attributes.get("channels_last")):
        shapes[0] = (shapes[0][0], shapes[0][-1], *shapes[0][1:-1])
    shape = _standard_shape(kind, shapes, node)
    if channels_last:
        shape = (shape[0], *shape[2:], shape[1])
    if typed_by is None:
        return [Result(values[0].element_type, shape)]
    return [Result(_type(node, typed_by, TensorProto.FLOAT), shape)]


def _transposing_product(node: Node) -> list[Result]:
    shapes = []
    for place, letter in enumerate("AB"):
        shape = node.operand_shape(place)
        if node.attributes.get(f"transBatch{letter}"):
            shape = (*shape[1:-1], shape[0], shape[-1])
        if node.attributes.get(f"trans{letter}") and len(shape) > 1:
            shape = (*shape[:-2], shape[-1], shape[-2])
        shapes.append(shape)
    return [Result(_type(node, 0), _standard_shape("MatMul", shapes, node))]


def _members(node: Node) -> list[Shape]:
    if node.kind == "SequenceConstruct":
        return [value.shape or () for value in node.inputs if value]
    shape, split = node.operand_shape(0), node.operand(1)
    axis = node.attributes["axis"] % len(shape)
    sizes: list[Shape] = [(1,) * node.attributes["keepdims"]] * min(shape[axis], 2**16)
    if split and split.data is None:
        return []
    if split and split.data is not None:
        lengths = split.data.tolist()
        if not split.data.ndim:
            starts = range(0, shape[axis], lengths)[: 2**16]
            lengths = [min(lengths, shape[axis] - start) for start in starts]
        sizes = [(length,) for length in lengths]
    return [(*shape[:axis], *size, *shape[axis + 1 :]) for size in sizes]


def _sequence(node: Node) -> list[Result]:
    members = _members(node)
    for value in filter(None, node.outputs):
        value.members = members
    return [Result(_type(node, 0), members[0] if members else None)]


def _member(node: Node) -> list[Result]:
    sequence, place = node.inputs
    if not (sequence and sequence.members and place) or place.data is None:
        return [Result(_type(node, 0))]
    return [Result(sequence.element_type, sequence.members[place.data.item()])]


_FIRST, _TWO, _TWO_QUANTISED = slice(1), slice(2), slice(0, 4, 3)
_SHAPED_AS_INPUT = (
    *("Gelu", "FastGelu", "BiasGelu", "QuickGelu", "BiasSoftmax", "BiasAdd", "RotaryEmbedding"),
    *("GroupNorm", "SkipGroupNorm", "MoE", "QMoE", "Trilu", "Inverse"),
    *("QLinearLeakyRelu", "QLinearSigmoid", "QLinearSoftmax"),
)
_CONTRIB: dict[str, Rule] = {
    **dict.fromkeys(_SHAPED_AS_INPUT, _same),
    "QuantizeLinear": partial(_same, typed_by=2, otherwise=TensorProto.UINT8),
    "DequantizeLinear": partial(_same, typed_by=1),
    **dict.fromkeys(("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"), _norm),
    "EmbedLayerNormalization": _embedding,
    "BiasSplitGelu": _halved,
    **dict.fromkeys(("MatMulNBits", "MatMulBnb4"), _packed_product),
    "GatherBlockQuantized": _packed_gather,
    "GroupQueryAttention": _grouped_attention,
    "MultiHeadAttention": _multi_head_attention,
    "Attention": partial(_projecting_attention, past_place=4, typed_by=0),
    "QAttention": partial(_projecting_attention, past_place=8, typed_by=2),
    "FusedMatMul": _transposing_product,
    "FusedGemm": partial(_like, "Gemm", _TWO),
    "FusedConv": partial(_like, "Conv", _TWO),
    **dict.fromkeys(("DynamicQuantizeMatMul", "GemmFastGelu"), partial(_like, "MatMul", _TWO)),
    "MatMulIntegerToFloat": partial(_like, "MatMul", _TWO, typed_by=2),
    "QGemm": partial(_like, "Gemm", _TWO_QUANTISED, typed_by=8),
    "QLinearConv": partial(_like, "Conv", _TWO_QUANTISED, typed_by=7),
    "QLinearAdd": partial(_like, "Add", _TWO_QUANTISED),
    "QLinearMul": partial(_like, "Mul", _TWO_QUANTISED),
    "QLinearConcat": partial(_like, "Concat", slice(2, None, 3)),
    "QLinearAveragePool": partial(_like, "AveragePool", _FIRST),
    "QLinearGlobalAveragePool": partial(_like, "GlobalAveragePool", _FIRST),
    "NhwcMaxPool": partial(_like, "MaxPool", _FIRST, channels_last=True),
}
RULES: dict[str, Rule] = {
    **{ORT + kind: rule for kind, rule in _CONTRIB.items()},
    "SimplifiedLayerNormalization": _norm,
    "Attention": _attention,
    # The library infers these by their definitions in other nodes, which lack the defaults.
    **dict.fromkeys(("MeanVarianceNormalization", "GroupNormalization"), _same),
    **dict.fromkeys(("SplitToSequence", "SequenceConstruct"), _sequence),
    "SequenceAt": _member,
}
