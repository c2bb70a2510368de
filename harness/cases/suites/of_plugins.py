"""The `plugins` suite: the cases that put users' kernels and formats to the test."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import islice

from ....device.select.registry import Registry
from ....reference.errors import InputError
from ....reference.op import Op
from ....reference.tensors.formats.format import BlockFormat
from ..language import CasePattern
from .full import generate, takes
from .random_cases import random_case

_RANDOM_CASES, _MOST_DRAWS = 12, 400


class NoPluginCaseError(InputError):
    """A sweep goes on in spite of this, since exploring may still find some."""


def _of_format(form: BlockFormat, registry: Registry) -> Iterator[Op]:
    """One block; rows that start at each alignment; long rows; and experts."""
    patterns = (
        f"fully_connected:input=1x{form.block},17x{3 * form.block}:outputs=35",
        f"fully_connected:input=2x{form.row_length(16384)}:outputs=9:dtype=f16",
        f"experts:input=3x{2 * form.block}:outputs=7:experts=4:used=2",
    )
    for text in patterns:
        yield from CasePattern.parse(f"{text}:weights={form}", registry).cases()


def of_plugins(registry: Registry, smoke: Iterable[str]) -> list[str]:
    """As in `full`; then, since a kernel may declare few boundaries, others that it takes."""
    decoded = [each for each in registry.plugin_formats.values() if each.decoder]
    if not (kernels := registry.plugin_kernels) and not decoded:
        raise InputError(
            "no plugin has a kernel or a decoder; add --plugin FILE, or name the cases"
        )
    texts = filter(None, (line.partition("#")[0].strip() for line in smoke))
    known = [case for text in texts for case in CasePattern.parse(text, registry).cases()]

    @cache
    def drawn_case(op: str, seed: int) -> Op:
        return random_case(op, seed, registry, activations=False)

    def cases() -> Iterator[Op]:
        yield from (case for form in decoded for case in _of_format(form, registry))
        yield from generate(kernels, registry)
        for kernel in kernels:
            is_taken = partial(takes, kernel)
            yield from filter(is_taken, known)
            drawn = (drawn_case(kernel.op.name, seed) for seed in range(_MOST_DRAWS))
            yield from islice(filter(is_taken, drawn), _RANDOM_CASES)

    if not (ids := list(dict.fromkeys(case.id for case in cases()))):
        raise NoPluginCaseError(
            f"no case was found that {kernels[0].name} takes; give it `boundaries`"
        )
    return ids
