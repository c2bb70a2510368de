"""Built-in suites. Each gives the lines of a suite file."""

from collections.abc import Callable, Iterable
from pathlib import Path

from .full import full
from .resnet50 import resnet50


def _smoke() -> list[str]:
    return Path(__file__).with_name("smoke.suite").read_text(encoding="utf-8").splitlines()


SUITES: dict[str, Callable[[], Iterable[str]]] = {
    "smoke": _smoke,
    "full": full,
    "resnet50": resnet50,
}
