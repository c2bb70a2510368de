"""Runs the program as if nothing stood between it and whoever started clverify."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from ...reference.errors import InputError
from ..cases.traces.file import empty_trace
from ..common.files import errors_naming

# By name, because Windows lacks most of them.
_FROM_KEYBOARD = ("SIGINT", "SIGQUIT")
_FORWARDED = (*_FROM_KEYBOARD, "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


@contextmanager
def _new_trace(path: Path) -> Iterator[None]:
    """Starts an empty one. If the block fails, an earlier one is put back."""
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    earlier = target.with_name(f".clverify-{uuid4().hex}.old")
    mode = 0o666
    if target.exists():
        mode &= target.stat().st_mode
        target.replace(earlier)
    try:
        with errors_naming(path):
            target.touch(mode)
            target.write_bytes(empty_trace())
        yield
    except BaseException:
        target.unlink(missing_ok=True)
        if earlier.exists():
            earlier.replace(target)
        raise
    earlier.unlink(missing_ok=True)


def _has_keyboard() -> bool:
    with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _start(command: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    try:
        # It gets every descriptor that clverify was given, such as those of make's job server.
        return subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        raise InputError(f"{command[0]} could not be started: {error.strerror}") from None


def run_captured(command: Sequence[str], environment: Mapping[str, str], trace: Path) -> int:
    """Returns the program's exit code, or the negated number of the signal that ended it."""
    process: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def forward(number: int, _: object) -> None:
        if process is None:
            early.append(number)
        # A terminal sends its signals to the program too.
        elif not (signal.Signals(number).name in _FROM_KEYBOARD and _has_keyboard()):
            process.send_signal(number)

    with ExitStack() as handlers:
        for number in (signal.Signals[name] for name in _FORWARDED):
            # One that is ignored, as under nohup, stays so for the program.
            if signal.getsignal(number) is not signal.SIG_IGN:
                handlers.callback(signal.signal, number, signal.signal(number, forward))
        with _new_trace(trace):
            process = _start(command, environment)
        for missed in early:
            process.send_signal(missed)
        return process.wait()


def passed_on(returncode: int) -> int:
    """The exit code for clverify. If a signal ended the program, it ends clverify here."""
    if returncode >= 0:
        return returncode
    import resource  # Windows has none

    # A core file of clverify's would replace the program's.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # SIGKILL takes no handler
        signal.signal(-returncode, signal.SIG_DFL)
    os.kill(os.getpid(), -returncode)
    return 128 - returncode
