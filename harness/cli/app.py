"""The `clverify` command."""

import os
import signal
import sys
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from ...reference.errors import InputError
from ..common.errors import NotEstablishedError
from ..plugins.loading import plugin_error
from ..results.summary import ExitCode
from .commands.bench import bench_command
from .commands.compare import compare_command
from .commands.devices import devices_command
from .commands.expect import expect_command
from .commands.explain import explain_command
from .commands.inputs import inputs_command
from .commands.judge import judge_command
from .commands.kernels import kernels_command
from .commands.merge import merge_command
from .commands.new_kernel import new_kernel_command
from .commands.qualify import qualify_command
from .commands.report import report_command
from .commands.run import run_command
from .commands.selftest import selftest_command
from .commands.sweep import sweep_command
from .commands.triage import triage_command
from .commands.tune import tune_command

_BROKEN_PIPE_EXIT = 141  # as shells report SIGPIPE

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _add(name: str, command: Callable[..., None]) -> None:
    @app.command(name)
    @wraps(command)
    def run(**arguments: object) -> None:
        try:
            try:
                command(**arguments)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            # Left to Typer this would be exit 1, which says that a kernel is wrong.
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            raise typer.Exit(_BROKEN_PIPE_EXIT) from None


_add("devices", devices_command)
_add("sweep", sweep_command)
_add("bench", bench_command)
_add("compare", compare_command)
_add("run", run_command)
_add("inputs", inputs_command)
_add("judge", judge_command)
_add("tune", tune_command)
_add("qualify", qualify_command)
_add("triage", triage_command)
_add("selftest", selftest_command)
_add("explain", explain_command)
_add("kernels", kernels_command)
_add("new-kernel", new_kernel_command)
_add("report", report_command)
_add("merge", merge_command)
_add("expect", expect_command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"clverify {version('clverify')}")
        raise typer.Exit


@app.callback()
def _overview(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Verify and time OpenCL neural-network kernels against NumPy references.

    Exit codes: 0 passed, 1 a kernel failed or coverage was lost, 2 bad usage or input,
    3 right but slower, 4 nothing established.
    """


def _stop(code: ExitCode, message: object) -> NoReturn:
    print("clverify:", *str(message).splitlines(), file=sys.stderr)
    sys.exit(code)


def main() -> None:
    # Unwinding, as on Ctrl-C, ends the workers and removes their temporary files.
    for stop in signal.Signals:
        # One that is ignored, as under nohup, stays so.
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) is signal.SIG_DFL:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="clverify")
    except InputError as error:
        _stop(ExitCode.BAD_INPUT, error)
    except NotEstablishedError as error:
        _stop(ExitCode.NOT_ESTABLISHED, error)
    except OSError as error:
        _stop(
            ExitCode.BAD_INPUT, f"{error.filename}: {error.strerror}" if error.filename else error
        )
    except Exception as error:
        if not (from_plugin := plugin_error(error)):
            raise
        _stop(ExitCode.BAD_INPUT, from_plugin)
