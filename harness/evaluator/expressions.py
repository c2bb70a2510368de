"""Evaluates expressions for all the active work-items at once."""

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeAlias, TypeVar

import numpy as np

from ...reference.tensors.tensor import Array
from ..syntax.printing import inline
from ..syntax.tree import Kind, Node
from .accesses import SAMPLER_FLAGS, Picture, access_function
from .declarations import PointerVariable, Variable, declared
from .functions import components, pure_function, vector_of
from .memory import Place, Pointer
from .operators import binary, selected, truth, unary
from .values import (
    FLOAT,
    INT,
    UndefinedError,
    Value,
    common_type,
    converted,
    literal_value,
    of_numbers,
    require,
    type_named,
)
from .work_items import WorkItems

Result: TypeAlias = Value | Pointer | Picture | None
Binding: TypeAlias = Variable | PointerVariable | Picture
T = TypeVar("T")

_OPTIONAL = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}
_CONSTANTS = {
    **{name: of_numbers(INT, np.array([[flag]])) for name, flag in SAMPLER_FLAGS.items()},
    "INT_MAX": of_numbers(INT, np.array([[INT.high]])),
    "INT_MIN": of_numbers(INT, np.array([[INT.low]])),
    "FLT_MAX": of_numbers(FLOAT, np.array([[float(np.finfo(np.float32).max)]])),
}


def _of_kind(kind: type[T], result: object, node: Node) -> T:
    if not isinstance(result, kind):
        raise UndefinedError(f"{inline(node):.60} cannot be used there")
    return result


class Expressions(ABC):
    def __init__(self, work_items: WorkItems, extensions: Collection[str]) -> None:
        self.work_items = work_items
        self._disabled = {name for name, needed in _OPTIONAL.items() if needed not in extensions}
        # Those that are active, in order. Code that none reaches runs once, to check its types.
        self.items = work_items.every
        self.scope: ChainMap[str, Binding] = ChainMap()

    @abstractmethod
    def call(self, node: Node) -> Result: ...

    def number(self, node: Node) -> Value:
        return _of_kind(Value, self.result(node), node)

    def pointer(self, node: Node) -> Pointer:
        return _of_kind(Pointer, self.result(node), node)

    def holds(self, condition: Node) -> Array:
        value = self.number(condition)
        require(value.type.width == 1, "a condition is a vector")
        return np.asarray(value.numbers[:, 0] != 0)

    @contextmanager
    def only(self, chosen: Array) -> Iterator[None]:
        before, self.items = self.items, self.items[chosen]
        yield
        self.items = before

    def _everywhere(self, constant: Value) -> Value:
        return Value(constant.type, constant.data.repeat(len(self.items), 0))

    def result(self, node: Node) -> Result:
        found = self._found(node)
        result = found.load(self.items) if isinstance(found, Place | PointerVariable) else found
        if isinstance(result, Value) and (scalar := result.type.scalar) in self._disabled:
            raise UndefinedError(f"a {scalar} is used, and {_OPTIONAL[scalar]} is not enabled")
        return result

    def _found(self, node: Node) -> Result | Place | PointerVariable:
        """A place, if it can be assigned to."""
        text, parts = node.text, node.children
        match node.kind:
            case Kind.NAME:
                return self._named(text)
            case Kind.LITERAL:
                return self._everywhere(literal_value(text))
            case Kind.BINARY:
                return self._binary(text, *parts)
            case Kind.INDEX:
                return self.pointer(parts[0]).element(self.number(parts[1]))
            case Kind.CALL:
                return self.call(node)
            case Kind.ASSIGNMENT:
                return self._assign(parts[0], text[:-1], self.result(parts[1]))[1]
            case Kind.PREFIX | Kind.POSTFIX:
                return self._unary(node)
            case Kind.CAST:
                return self._cast(text, *parts)
            case Kind.VECTOR:
                return vector_of(type_named(text), list(map(self.number, parts)))
            case Kind.MEMBER:
                return self._swizzle(text, *parts)
            case Kind.CHOICE:
                return self._choice(*parts)
        raise UndefinedError(f"{inline(node):.60} is not supported")

    def _named(self, name: str) -> Result | Place | PointerVariable:
        if binding := self.scope.get(name):
            return binding.of(self.items) if isinstance(binding, Variable) else binding
        require(name in _CONSTANTS, f"{name} is not declared")
        return self._everywhere(_CONSTANTS[name])

    def built_in(self, node: Node) -> Result:
        name = node.text
        try:
            if function := pure_function(name):
                return function(*map(self.number, node.children))
            if self.work_items.provides(name):
                return self.work_items.call(name, self.items, *map(self.number, node.children))
            result: Result = access_function(name)(self.items, *map(self.result, node.children))
        except (TypeError, ValueError, AttributeError) as error:
            if isinstance(error, UndefinedError):
                raise
            raise UndefinedError(f"{name} does not take these arguments") from error
        return result

    def _binary(self, symbol: str, left: Node, right: Node) -> Result:
        first = self.result(left)
        if symbol == ",":
            return self.result(right)
        if symbol not in ("&&", "||") or not isinstance(first, Value) or first.type.width > 1:
            return self._applied(symbol, first, self.result(right), left)
        holds = first.numbers[:, 0] != 0
        is_open = holds.copy() if symbol == "&&" else ~holds
        with self.only(is_open):
            holds[is_open] = self.holds(right)
        return truth(INT, holds[:, None])

    def _applied(self, symbol: str, left: Result, right: Result, node: Node) -> Value | Pointer:
        operand = _of_kind(Value, right, node)
        if isinstance(left, Pointer) and symbol in "+-":
            backward = symbol == "-"
            return left.moved(
                unary("-", converted(operand, type_named("long"))) if backward else operand
            )
        return binary(symbol, _of_kind(Value, left, node), operand)

    def _assign(self, node: Node, symbol: str, value: Result) -> tuple[Result, Result]:
        """The value before, if it is needed, and after."""
        target, before = self._found(node), None
        if not isinstance(target, Place | PointerVariable):
            raise UndefinedError(f"{inline(node):.60} cannot be assigned to")
        if symbol:
            before = target.load(self.items)
            value = self._applied(symbol, before, value, node)
        if isinstance(target, PointerVariable):
            return before, target.store(self.items, value)
        if node.kind is Kind.MEMBER:
            first = target.offsets[:1].ravel().tolist()
            require(len(set(first)) == len(first), "a component is assigned twice")
        return before, target.store(self.items, _of_kind(Value, value, node))

    def _unary(self, node: Node) -> Result | Place:
        symbol, (operand,) = node.text, node.children
        if node.changes_its_operand:
            one = Value(type_named("char"), np.ones((len(self.items), 1), np.int8))
            before, after = self._assign(operand, symbol[0], one)
            is_floats = isinstance(after, Value) and after.type.is_float and after.type.width > 1
            require(not is_floats, f"a vector of floats has no {symbol}")
            return after if node.kind is Kind.PREFIX else before
        if symbol == "*":
            return self.pointer(operand).place()
        if symbol != "&":
            return unary(symbol, self.number(operand))
        require(operand.kind is not Kind.MEMBER, "a component has no address")
        memory, of_type, offsets = _of_kind(Place, self._found(operand), node)
        return Pointer(memory, of_type, offsets[:, :1] * memory.scalar.size)

    def _cast(self, words: str, operand: Node) -> Value | Pointer:
        if not (to := declared(words)).is_pointer:
            return converted(self.number(operand), to.type)
        pointer = self.pointer(operand)
        is_valid = to.space == pointer.memory.space and not pointer.extents
        # Only a buffer is sure to be aligned for any vector.
        is_aligned = to.space == "global" or to.type.size <= pointer.pointee.size
        require(is_valid and is_aligned, f"a pointer cannot become a {words}")
        return replace(pointer, pointee=to.type, length=None)

    def _swizzle(self, swizzle: str, operand: Node) -> Value | Place:
        found = self._found(operand)
        whole = found if isinstance(found, Place) else _of_kind(Value, found, operand)
        chosen = components(swizzle, whole.type.width)
        of_type = whole.type.of_width(len(chosen))
        if isinstance(whole, Value):
            return Value(of_type, whole.data[:, chosen])
        if whole.memory.space != "private":
            # A compiler may load the whole vector, and store it all back.
            whole.load(self.items)
        return Place(whole.memory, of_type, whole.offsets[:, chosen])

    def _choice(self, condition: Node, then: Node, otherwise: Node) -> Value:
        test = self.number(condition)
        require(not test.type.is_float, "a float is the condition of a choice")
        if test.type.width > 1:
            return selected(test, self.number(then), self.number(otherwise))
        holds = test.data[:, 0] != 0
        with self.only(holds):
            first = self.number(then)
        with self.only(~holds):
            second = self.number(otherwise)
        of_type = common_type(first.type, second.type)
        data = np.empty((len(holds), of_type.width), of_type.held)
        data[holds], data[~holds] = converted(first, of_type).data, converted(second, of_type).data
        return Value(of_type, data)
