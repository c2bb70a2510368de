"""Built-in suites. Each gives the lines of a suite file."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from ....device.select.registry import Registry
from .full import full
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


def _fixed(lines: Callable[[], Iterable[str]]) -> Callable[[Registry], Iterable[str]]:
    return lambda _: lines()


SUITES: dict[str, Callable[[Registry], Iterable[str]]] = {
    "smoke": _fixed(partial(_listed, "smoke")),
    "full": full,
    **{name: _fixed(partial(network, 1)) for name, network in NETWORKS.items()},
    "llm": _fixed(llm),
    "speed": _fixed(speed),
    "huge": _fixed(partial(_listed, "huge")),
    "plugins": lambda registry: of_plugins(registry, _listed("smoke")),
}
