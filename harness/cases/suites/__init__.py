"""Built-in suites. Each gives the lines of a suite file."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from ....device.select.registry import Registry
from .full import built_in_cases, generate
from .llm import llm
from .networks import bert, mobilenet, vgg16
from .of_plugins import of_plugins
from .resnet50 import resnet50
from .speed import speed


def _listed(name: str) -> list[str]:
    return Path(__file__).with_name(f"{name}.suite").read_text(encoding="utf-8").splitlines()


# These take a batch size, and count their layers.
NETWORKS: dict[str, Callable[[int], Counter[str]]] = {
    network.__name__: network for network in (resnet50, mobilenet, vgg16, bert)
}


def _not_replaced(lines: Iterable[str], registry: Registry) -> list[str]:
    """A plugin's op has keys of its own, even if a built-in op has its name."""
    return [line for line in lines if line.partition(":")[0] not in registry.replaced_ops]


def _fixed(lines: Callable[[], Iterable[str]]) -> Callable[[Registry], Iterable[str]]:
    return lambda registry: _not_replaced(lines(), registry)


def _full(registry: Registry) -> list[str]:
    """A plugin adds cases, and changes none of the others."""
    added = (case.id for case in generate(registry.plugin_kernels, registry))
    return [*_not_replaced(built_in_cases(), registry), *added]


SUITES: dict[str, Callable[[Registry], Iterable[str]]] = {
    "smoke": _fixed(partial(_listed, "smoke")),
    "full": _full,
    **{name: _fixed(partial(network, 1)) for name, network in NETWORKS.items()},
    "llm": _fixed(llm),
    "speed": _fixed(speed),
    "huge": _fixed(partial(_listed, "huge")),
    "plugins": lambda registry: of_plugins(registry, _not_replaced(_listed("smoke"), registry)),
}
