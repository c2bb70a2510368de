"""Chains of cases, in which every tensor of every case has a known source.

A `Term` stands for a tensor that is never held. `run` makes a case from terms and gives a term for
its output, so the mapping of a node reads as the node's formula. A sweep takes only the cases. A
test follows the terms with real values, and so can put the node's results to `judge`.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from .....reference.errors import InputError
from .....reference.op import Op
from .....reference.ops.shared.several_inputs import shapes_text
from .....reference.tensors.dtypes import DType
from .....reference.tensors.tensor import Array, Shape, shape_text
from ..network import case_of
from ..onnx_values import Value


@dataclass(frozen=True, eq=False)
class Step:
    op: Op
    inputs: Mapping[str, "Term"]

    def output(self, name: str = "output") -> "Term":
        tensor = self.op.output_tensors[name]
        return Term(tensor.shape, tensor.dtype, self, name)


@dataclass(frozen=True, eq=False)
class Preparation:
    """What a runtime's host does to weights and parameters. The data never pass through one."""

    function: Callable[..., Array]
    arguments: tuple["Term", ...]
    shape: Shape


@dataclass(frozen=True, eq=False)
class Term:
    """The elements of its source, as they lie in memory, under this shape.

    A case that has another layout than the logical one reads and writes them in that layout.
    """

    shape: Shape
    dtype: DType
    source: Value | Step | Preparation
    # Which output, if the source is a step.
    name: str = ""

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_constant(self) -> bool:
        source = self.source
        if isinstance(source, Preparation):
            return all(each.is_constant for each in source.arguments)
        return isinstance(source, Value) and source.is_constant

    def reshaped(self, shape: Iterable[int]) -> "Term":
        if prod(shape := tuple(shape)) != self.size:
            raise InputError(f"{shape_text(self.shape)} values do not fit {shape_text(shape)}")
        return replace(self, shape=shape)


def prepared(function: Callable[..., Array], shape: Shape, dtype: DType, *terms: Term) -> Term:
    """The function's result, broadcast to the shape and converted to the type."""
    return Term(shape, dtype, Preparation(function, terms, shape))


def filled(value: float, dtype: DType, shape: Shape = ()) -> Term:
    return prepared(lambda: np.array(value), shape, dtype)


def parameter(term: Term, shape: Shape | None = None, dtype: DType | None = None) -> Term:
    """A scale, a bias or the like, broadcast and converted to what a case reads."""
    shape = term.shape if shape is None else shape
    if prod(shape) == term.size:
        term = term.reshaped(shape)
    elif term.size == 1:
        term = term.reshaped(())
    elif np.broadcast_shapes(term.shape, shape) != shape:
        raise InputError(f"{shape_text(term.shape)} values do not fit {shape_text(shape)}")
    return prepared(np.asarray, shape, dtype or term.dtype, term)


def step(
    name: str, *data: Term, reads: Mapping[str, Term | None] | None = None, **keys: object
) -> Step:
    """`data` gives the key `input` and the case's first tensors, and `reads` its other tensors."""
    if not all(each.size for each in data):
        raise InputError("an operand has no elements")
    shapes = shapes_text(each.shape for each in data)
    given = {key: value for key, value in keys.items() if value is not None}
    op = case_of(name, **{"input": shapes, "dtype": data[0].dtype, **given})
    inputs = dict(zip(op.input_tensors, data, strict=False))
    inputs |= {tensor: term for tensor, term in (reads or {}).items() if term}
    if inputs.keys() != op.input_tensors.keys():
        raise InputError(f"{op.id} reads {', '.join(op.input_tensors)}, not {', '.join(inputs)}")
    for tensor, term in inputs.items():
        if term.dtype is not (wanted := op.tensors[tensor]).dtype:
            raise InputError(f"{name} takes {tensor} in {wanted.dtype}, not in {term.dtype}")
        inputs[tensor] = term.reshaped(wanted.shape)
    return Step(op, inputs)


def run(
    name: str, *data: Term, reads: Mapping[str, Term | None] | None = None, **keys: object
) -> Term:
    return step(name, *data, reads=reads, **keys).output()


def sources(terms: Iterable[Term]) -> list[Value | Step | Preparation]:
    """All that the terms depend on, each after its own sources."""
    found: dict[Value | Step | Preparation, None] = {}
    # A loop, since a chain may be deeper than Python's stack.
    pending = [(term.source, False) for term in terms][::-1]
    while pending:
        source, is_ready = pending.pop()
        if is_ready or isinstance(source, Value):
            found[source] = None
        elif source not in found:
            earlier = source.inputs.values() if isinstance(source, Step) else source.arguments
            pending += [(source, True), *[(term.source, False) for term in earlier][::-1]]
    return list(found)
