"""Orders plans so that the first few differ as much as they can."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TypeVar

from ...device.plan import Plan

T = TypeVar("T")

_DEFINITION = re.compile(r"^#define (\w+)(?:\(.*?\))? (.*)$", re.MULTILINE)
# These numbers tend to choose a path or a tile, and the others only give a size.
_MERE_SIZE = re.compile(r"\b(?![0148]\b)[0-9]+\b")


def traits(plan: Plan) -> dict[str, str]:
    """Its JIT constants, with all mere sizes alike."""
    constants = _DEFINITION.findall(plan.programs[-1].source.partition("#line")[0])
    return {name: _MERE_SIZE.sub("n", text) for name, text in constants}


def names_behind(line: str, plan: Plan) -> set[str]:
    """Every name in the line, and in the macros that it uses, directly or not."""
    bodies = defaultdict(list)
    for name, body in _DEFINITION.findall(plan.programs[-1].source.replace("\\\n", "")):
        bodies[name].append(body)
    names: set[str] = set()
    texts = [line]
    while texts:
        for name in set(re.findall(r"\w+", texts.pop())) - names:
            names.add(name)
            texts += bodies[name]
    return names


def most_varied_first(items: Mapping[T, Sequence[Hashable]]) -> Iterator[T]:
    """Each time, the item whose traits have been met least."""
    remaining = dict(items)
    novelty: dict[Hashable, float] = defaultdict(lambda: 1)
    while remaining:
        best = max(remaining, key=lambda item: sum(novelty[trait] for trait in remaining[item]))
        for trait in remaining.pop(best):
            novelty[trait] /= 2
        yield best
