"""The idioms that a kernel uses. Those that survive its reduction are what its fault needs."""

import re
from collections.abc import Iterator, Sequence

from ..evaluator.specimen import Specimen
from ..syntax.tree import LOOPS, NUMBER_TYPE, WORD, Kind, Node

# By the start of its name. Any other built-in function stands for itself.
_FAMILIES = {
    r"v(load|store)_half": "stored_half",
    r"convert_\w+_sat": "convert_sat",
    r"convert_\w+_rt": "convert_rounding",
    r"vload|vstore|convert_|get_(global|local|group|num_groups)|f?(min|max)$|clamp": "",
    r"as_": "as_type",
    r"atomic_": "atomic",
    r"(read|write)_image": "image",
    r"(intel_|get_)?(num_)?sub_group": "sub_group",
    r"work_group_": "work_group",
    r"shuffle": "shuffle",
}
_SCALARS = {
    "char": "8_bit",
    "short": "16_bit",
    "long": "64_bit",
    "half": "half",
    "double": "double",
}
_OPERATORS = {"/": "division", "%": "division", "<<": "shift", ">>": "shift"}
# The most telling first, after any function of which there is nothing to say here.
_ORDER = (
    *("fast_math", "barrier_in_loop", "barrier_in_branch", "barrier", "return", "break"),
    *("continue", "nested_loops", "downward_loop", "helper", "private_array", "half", "double"),
    *("8_bit", "16_bit", "64_bit", "division", "shift", "vector", "swizzle", "unroll"),
    *("local_memory", "loop", "branch"),
)
_OF_CONTROL = (
    *("sub_group", "work_group", "barrier_in_loop", "barrier_in_branch", "return", "break"),
    *("continue", "nested_loops", "downward_loop"),
)


def _of_call(name: str, functions: set[str]) -> str:
    if name in functions:
        return "helper"
    return next((family for start, family in _FAMILIES.items() if re.match(start, name)), name)


def _of_type(words: str) -> Iterator[str]:
    for word in WORD.findall(words):
        if found := NUMBER_TYPE.fullmatch(word.removeprefix("convert_").partition("_")[0]):
            is_stored = found[1] in ("half", "char") and "*" in words
            yield "" if is_stored else _SCALARS.get(found[1].removeprefix("u"), "")
            yield "vector" if found[2] else ""
    yield "local_memory" if "__local" in words else ""


def _is_downward(loop: Node) -> bool:
    parts = loop.children[1:3] if loop.kind is Kind.FOR else loop.children
    return any(each.text in ("--", "-=") for part in parts for each in part.walk())


def _of_node(node: Node, above: tuple[Kind, ...], functions: set[str]) -> Iterator[str]:
    in_loop = not LOOPS.isdisjoint(above)
    match node.kind:
        case Kind.CALL:
            yield _of_call(node.text, functions)
            yield from _of_type(node.text) if node.text.startswith("convert_") else ()
            if node.text == "barrier":
                yield "barrier_in_loop" if in_loop else ""
                yield "barrier_in_branch" if Kind.IF in above else ""
        case Kind.FOR | Kind.WHILE | Kind.DO:
            yield from ("loop", "nested_loops" if in_loop else "", "unroll" if node.text else "")
            yield "downward_loop" if _is_downward(node) else ""
        case Kind.IF | Kind.CHOICE:
            yield "branch"
        case Kind.JUMP if not node.children:
            yield node.text
        case Kind.TYPE | Kind.CAST | Kind.VECTOR:
            yield from _of_type(node.text)
        case Kind.DECLARATION if node.children[1].children:
            yield "" if "__" in node.children[0].text else "private_array"
        case Kind.BINARY | Kind.ASSIGNMENT:
            yield _OPERATORS.get(node.text.removesuffix("="), "")
        case Kind.MEMBER:
            yield "swizzle"
    for child in node.children:
        yield from _of_node(child, (*above, node.kind), functions)


def traits_of(specimen: Specimen) -> tuple[str, ...]:
    """The most telling first."""
    functions = {each.text for each in specimen.unit.children if each.kind is Kind.FUNCTION}
    found = set(_of_node(specimen.unit, (), functions)) - {""}
    found |= {"fast_math"} if "-cl-fast-relaxed-math" in specimen.options else set()
    found |= {"half"} if "cl_khr_fp16" in specimen.needs else set()
    return (*sorted(found.difference(_ORDER)), *(each for each in _ORDER if each in found))


def essence(traits: Sequence[str]) -> tuple[str, ...]:
    """Those of a reduced kernel, less the ones that it most likely has by chance."""
    if {"barrier_in_loop", "barrier_in_branch"}.intersection(traits):
        return tuple(each for each in traits if each in _OF_CONTROL)
    functions = [each for each in traits if each not in (*_ORDER, *_FAMILIES.values())]
    if functions and not {"loop", "branch"}.intersection(traits):
        return (*functions, *(each for each in traits if each in ("fast_math", "half")))
    return tuple(traits)
