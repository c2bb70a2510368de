"""The parent's handle on one worker process."""

import os
import pickle
import select
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from time import monotonic
from typing import IO, Any, Self, cast

from ....device.runtime.drivers import Driver
from ....device.runtime.faults import Fault, FaultKind
from ...common.host import resident_bytes
from ...common.text import size_text
from ...results.statuses import Status
from .. import child
from ..messages import Raised
from .watchdog import Watchdog

_LOST = object()
_DYING_SECONDS = 20
_POLL_MS = 100
_LOG_TAIL_BYTES = 1000
# An agent keeps the time limit itself, since only it can tell its work from a slow link's.
_LINK_SECONDS = 900


_STATUSES = {
    FaultKind.CRASH: Status.CRASH,
    FaultKind.HANG: Status.TIMEOUT,
    FaultKind.ERROR: Status.ERROR,
    FaultKind.OUT_OF_MEMORY: Status.SKIPPED,
    FaultKind.LINK_LOST: Status.INCONCLUSIVE,
}


class WorkerLostError(Exception):
    """A worker crashed, hung or raised. It has been ended and cannot be used again."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(" ".join(str(fault).split()))
        self.fault, self.status = fault, _STATUSES[fault.kind]
        self.is_of_link = fault.kind is FaultKind.LINK_LOST


class WorkerProcess:
    def __init__(self, driver: Driver, threads: int = 1) -> None:
        self._resources = ExitStack()
        self._log = self._resources.enter_context(TemporaryFile())  # noqa: SIM115
        scratch = self._resources.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
        environment = {
            "OPENBLAS_NUM_THREADS": str(threads),
            **driver.worker_environment(Path(scratch)),
        }
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", child.__name__, scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment,
            # Ctrl-C is for the parent; in a worker it would look like a crash.
            start_new_session=True,
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._is_remote = bool(driver.remote)
        pickle.dump(driver, self._requests)
        with suppress(OSError):  # the first request finds that out
            self._requests.flush()
        self._given_up_at = inf
        self._watchdog = Watchdog(self.kill)
        self._resources.callback(self._watchdog.close)

    def ask(self, request: object, seconds: float, most_growth: int | None = None) -> Any:
        """Send a message, and return the next one from the worker within `seconds`.

        It counts as hung if meanwhile its memory grows by more than `most_growth` bytes.
        """
        self._watchdog.start(seconds + _LINK_SECONDS if self._is_remote else seconds)
        try:
            pickle.dump((request, seconds), self._requests, pickle.HIGHEST_PROTOCOL)
            self._requests.flush()
            self._await_reply(most_growth)
            reply = pickle.load(self._replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            reply = _LOST
            self._await_end()
        finally:
            expired = self._watchdog.stop()
        if self._is_remote and (expired or reply is _LOST):
            # No driver runs in this process.
            ending = "did not answer" if expired else self._ending()
            raise WorkerLostError(Fault(FaultKind.LINK_LOST, f"the link's worker {ending}"))
        if expired:
            raise WorkerLostError(Fault(FaultKind.HANG, f"did not finish in {seconds:g} s"))
        if reply is _LOST:
            raise WorkerLostError(Fault(FaultKind.CRASH, self._ending(), log=self._log_tail()))
        if isinstance(reply, Raised) and reply.bug:
            raise RuntimeError(f"in a worker:\n{reply.bug}")
        if isinstance(reply, Raised):
            raise WorkerLostError(reply.fault)
        return reply

    def _await_reply(self, most_growth: int | None) -> None:
        """A process that is stuck in a GPU's kernel driver cannot die, and keeps its pipe open."""
        if sys.platform == "win32":
            return
        (poller := select.poll()).register(self._replies, select.POLLIN)
        least = inf
        while not poller.poll(_POLL_MS):
            if monotonic() > self._given_up_at:
                raise EOFError
            if not most_growth:
                continue
            least = min(least, resident := resident_bytes(self._process.pid))
            if resident - least > most_growth:
                self.kill()
                text = f"took over {size_text(most_growth)} of memory, and was stopped"
                raise WorkerLostError(Fault(FaultKind.HANG, text))

    def _await_end(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(max(0, min(_DYING_SECONDS, self._given_up_at - monotonic())))

    def _ending(self) -> str:
        if (code := self._process.returncode) is None:
            return "stopped answering"
        if -code in tuple(signal.Signals):
            return f"crashed with {signal.Signals(-code).name}"
        return f"ended its process with exit code {code}"

    def _log_tail(self) -> str:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
        return self._log.read().decode(errors="replace")

    def kill(self) -> None:
        """Safe from any thread; whoever is waiting for the worker sees it crash."""
        self._given_up_at = min(self._given_up_at, monotonic() + _DYING_SECONDS)
        if sys.platform != "win32" and self._process.returncode is None:
            # With any compiler or linker that the driver started.
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._await_end()
        with suppress(OSError):
            self._requests.close()
        self._replies.close()
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
