"""What the engine tells whoever started it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .checking import CaseResult


class Listener:
    """This one is the API's, and logs. The command line's prints."""

    _log = logging.getLogger("clverify")

    def say(self, text: str) -> None:
        """What is going on."""
        self._log.debug(text)

    def note(self, text: str) -> None:
        self._log.info(text)

    def warn(self, text: str) -> None:
        self._log.warning(text)

    @contextmanager
    def progress(
        self, total: int, *, with_devices: bool, with_failures: bool = True
    ) -> Iterator[Callable[[CaseResult], None]]:
        """Yields the function to call with each of that many results."""
        yield lambda _: None
