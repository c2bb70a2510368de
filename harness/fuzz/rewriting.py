"""Rewrites of a real kernel that leave its meaning alone, and send it down other compiler paths."""

import re
from collections.abc import Callable
from dataclasses import replace
from math import prod
from random import Random

from ...device.arguments import LocalMemory, Scalar
from ...device.capabilities import Capabilities
from ...device.plan import Launch, Plan
from ...reference.tensors.dtypes import DType
from ..syntax.flattening import last_program, with_last_program
from ..syntax.parsing import ParseError
from ..syntax.tree import EXPRESSIONS, LOOPS, NOTHING, WORD, Kind, Node, Path, block, literal

# An argument that is always 0, which the compiler cannot know.
_ZERO = Node(Kind.NAME, "run_time_zero")
_HINTS = ("", "#pragma unroll", "#pragma unroll 1", "#pragma unroll 2", "#pragma unroll 3")
_OF_GROUPS = re.compile(
    r"(__)?local$|get_(local|group|num_groups|enqueued)|barrier|async_|prefetch|.*(sub|work)_group"
)
_MOST_EDITS = 6
# A full unrolling of more can take a compiler minutes.
_MOST_UNROLLED_NODES, _MOST_UNROLLED_NUMBER = 80, 32
_Rewrite = Callable[[Random, Node], Node]


def _in_functions(unit: Node) -> list[tuple[Path, Node]]:
    """The nodes in the bodies of those that have the zero."""
    return [
        ((place, 2, *path), node)
        for place, function in enumerate(unit.children)
        if function.kind is Kind.FUNCTION and _has_zero(function)
        for path, node in function.children[2].paths()
    ]


def _has_zero(function: Node) -> bool:
    return any(each.text == _ZERO.text for each in function.children[1].children)


def _with_zero(unit: Node) -> Node | None:
    """Each function passes it on. One with a prototype cannot, so no kernel may have one."""
    verbatim = {w for each in unit.children if each.kind is Kind.VERBATIM for w in each.mentions()}
    names = {each.text for each in unit.children if each.kind is Kind.FUNCTION} - verbatim
    parameter = Node(
        Kind.DECLARATION, _ZERO.text, (Node(Kind.TYPE, "int"), Node(Kind.LIST), NOTHING)
    )

    def extended(function: Node) -> Node:
        zero = _ZERO if function.text in names else literal(0)

        def change(node: Node) -> Node:
            is_own = node.kind is Kind.CALL and node.text in names
            return node.having(*node.children, zero) if is_own else node

        result, parameters, body = function.children
        added = [parameter] if function.text in names else []
        return function.having(
            result, parameters.having(*parameters.children, *added), body.mapped(change)
        )

    if any(each.is_kernel and each.text not in names for each in unit.children):
        return None
    return unit.having(*(extended(e) if e.kind is Kind.FUNCTION else e for e in unit.children))


def _may_vary(unit: Node, path: Path) -> bool:
    """In the arithmetic of a subscript or a condition. Elsewhere C may want a constant."""
    while (parent := unit.at(path[:-1])).kind is Kind.BINARY:
        path = path[:-1]
    is_test = parent.kind is Kind.IF or parent.kind in LOOPS
    in_extent = any(unit.at(path[:end]).kind is Kind.LIST for end in range(1, len(path)))
    return (is_test or parent.kind is Kind.INDEX) and not in_extent


def _run_time_constant(rng: Random, unit: Node) -> Node:
    numbers = (
        (path, node)
        for path, node in _in_functions(unit)
        if node.kind is Kind.LITERAL and re.fullmatch("[0-9]+[uUlL]*", node.text)
    )
    if not (places := [each for each in numbers if _may_vary(unit, each[0])]):
        return unit
    path, node = rng.choice(places)
    return unit.replaced(path, Node(Kind.BINARY, "+", (node, _ZERO)))


def _dead_code(rng: Random, unit: Node) -> Node:
    """Before a statement, a copy of it or a jump, which never runs."""
    places = [
        (path, node)
        for path, node in _in_functions(unit)
        if (node.kind in EXPRESSIONS or node.kind is Kind.IF)
        and unit.at(path[:-1]).kind is Kind.BLOCK
    ]
    if not places:
        return unit
    path, node = rng.choice(places)
    in_loop = any(unit.at(path[:end]).kind in LOOPS for end in range(1, len(path)))
    is_void = "void" in WORD.findall(unit.at((path[0], 0)).text)
    jumps = ["break", "continue"] * in_loop + ["return"] * is_void
    dead = rng.choice([node, node, *(Node(Kind.JUMP, word) for word in jumps)])
    return unit.replaced(path, Node(Kind.IF, "", (_ZERO, block(dead), block())), node)


def _is_small(loop: Node) -> bool:
    nodes = list(loop.walk())
    numbers = [int(each.text) for each in nodes if each.text.isdecimal()]
    is_innermost = sum(each.kind in LOOPS for each in nodes) == 1
    is_short = (
        len(nodes) <= _MOST_UNROLLED_NODES and max(numbers, default=0) <= _MOST_UNROLLED_NUMBER
    )
    return is_innermost and is_short


def _other_unrolling(rng: Random, unit: Node) -> Node:
    if not (loops := [each for each in _in_functions(unit) if each[1].kind in LOOPS]):
        return unit
    path, node = rng.choice(loops)
    hints = [
        each for each in _HINTS if each != node.text and (each != _HINTS[1] or _is_small(node))
    ]
    return unit.replaced(path, node._replace(text=rng.choice(hints)))


def _other_group(rng: Random, launch: Launch, device: Capabilities) -> Launch:
    local, room = [], min(device.max_group_size, max(32, prod(launch.local_size)))
    for extent, most in zip(launch.global_size, device.max_group_extents, strict=False):
        local.append(rng.choice([n for n in range(1, min(most, room) + 1) if extent % n == 0]))
        room //= local[-1]
    return replace(launch, local_size=tuple(local))


_REWRITES: dict[str, _Rewrite] = {
    "constants made run-time values": _run_time_constant,
    "dead code": _dead_code,
    "other unrolling": _other_unrolling,
}


def _rewritable(plan: Plan, device: Capabilities) -> Node | None:
    try:
        unit = last_program(plan, device)
    except ParseError:
        return None
    # Inline assembly may rely on how the source is written.
    has_assembly = any(word.strip("_") == "asm" for word in unit.mentions())
    return None if has_assembly else _with_zero(unit)


def rewritten(seed: int, plan: Plan, device: Capabilities) -> tuple[Plan, list[str]] | None:
    """With what was done to it, unless its source does not allow that."""
    if not (unit := _rewritable(plan, device)):
        return None
    rng, done = Random(seed), list[str]()
    words, last = set(unit.mentions()), len(plan.programs) - 1
    for _ in range(rng.randint(1, _MOST_EDITS)):
        name = rng.choice(list(_REWRITES))
        before, unit = unit, _REWRITES[name](rng, unit)
        done += [name] if unit != before else []
    launches, knows_groups = [], any(map(_OF_GROUPS.match, words))
    for launch in plan.launches:
        own = replace(launch, arguments=(*launch.arguments, Scalar(DType.I32, 0)))
        is_free = not knows_groups and not any(isinstance(a, LocalMemory) for a in own.arguments)
        if launch.program == last and is_free and rng.random() < 0.7:
            own = _other_group(rng, own, device)
            done += ["other work-groups"] if own.local_size != launch.local_size else []
        launches.append(own if launch.program == last else launch)
    plan = replace(with_last_program(plan, unit), launches=tuple(launches))
    return plan, list(dict.fromkeys(done))
