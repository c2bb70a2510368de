"""The `plugins` suite: the cases that put users' kernels to the test."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from ....device.select.registry import Registry
from ....reference.errors import InputError
from ....reference.op import Op
from ..language import CasePattern
from .full import generate, takes
from .random_cases import random_case

_RANDOM_CASES, _MOST_DRAWS = 12, 400


class NoPluginCaseError(InputError):
    """A sweep goes on in spite of this, since exploring may still find some."""


def of_plugins(registry: Registry, smoke: Iterable[str]) -> list[str]:
    """As in `full`; then, since a kernel may declare few boundaries, others that it takes."""
    if not (kernels := registry.plugin_kernels):
        raise InputError("no plugin has a kernel; add --plugin FILE, or name the cases")
    texts = filter(None, (line.partition("#")[0].strip() for line in smoke))
    known = [case for text in texts for case in CasePattern.parse(text, registry).cases()]

    def cases() -> Iterator[Op]:
        yield from generate(kernels, registry)
        for kernel in kernels:
            is_taken = partial(takes, kernel)
            yield from filter(is_taken, known)
            name = kernel.op.name
            drawn = (
                random_case(name, seed, registry, activations=False) for seed in range(_MOST_DRAWS)
            )
            yield from islice(filter(is_taken, drawn), _RANDOM_CASES)

    if not (ids := list(dict.fromkeys(case.id for case in cases()))):
        raise NoPluginCaseError(
            f"no case was found that {kernels[0].name} takes; give it `boundaries`"
        )
    return ids
