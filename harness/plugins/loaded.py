"""The registry that this process's entry points pass on: the commands, the API and a worker.

`api.load_plugin` holds for every later call, and a plugin's own code may call the API.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...device.select.registry import BUILT_IN, Plugin, Registry
from ...reference.errors import InputError
from ..common.errors import NotEstablishedError
from .loading import plugin_error, with_file, with_installed

_registry: Registry | None = None


def current_registry() -> Registry:
    global _registry
    if _registry is None:
        _registry = BUILT_IN  # for an installed plugin that calls the API as it is imported
        try:
            _registry = with_installed(BUILT_IN)
        except BaseException:
            _registry = None
            raise
    return _registry


def add_plugin(path: Path) -> Plugin:
    global _registry
    _registry = with_file(current_registry(), path)
    return _registry.plugins[-1]


@contextmanager
def blaming_plugins() -> Iterator[None]:
    """Makes an InputError, with the file and the line, of what a plugin's own code raises.

    A SystemExit never gets through, wherever it comes from: its code may well be 0.
    """
    try:
        yield
    except (InputError, NotEstablishedError):
        raise
    except (Exception, SystemExit) as error:
        if _registry and (blamed := plugin_error(error, _registry)):
            raise blamed from error
        if isinstance(error, SystemExit):
            raise NotEstablishedError(f"the work was ended by sys.exit({error.code!r})") from error
        raise
