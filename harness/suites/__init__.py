"""Built-in suites. Each gives the lines of a suite file."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from .full import full
from .resnet50 import resnet50
from .speed import speed


def _listed(name: str) -> list[str]:
    return Path(__file__).with_name(f"{name}.suite").read_text(encoding="utf-8").splitlines()


SUITES: dict[str, Callable[[], Iterable[str]]] = {
    "smoke": partial(_listed, "smoke"),
    "full": full,
    "resnet50": resnet50,
    "speed": speed,
    "huge": partial(_listed, "huge"),
}
