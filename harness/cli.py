"""The `clverify` command."""

import signal
import sys
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from ..reference.errors import InputError
from .commands.devices import devices_command
from .commands.explain import explain_command
from .commands.report import report_command
from .commands.run import run_command
from .commands.sweep import sweep_command
from .summary import ExitCode, NotEstablishedError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("devices")(devices_command)
app.command("sweep")(sweep_command)
app.command("run")(run_command)
app.command("explain")(explain_command)
app.command("report")(report_command)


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

    Exit codes: 0 passed, 1 a kernel failed, 2 bad usage or input, 4 nothing established.
    """


def _stop(code: ExitCode, message: object) -> NoReturn:
    print("clverify:", *str(message).splitlines(), file=sys.stderr)
    sys.exit(code)


def main() -> None:
    # Unwinding, as on Ctrl-C, ends the workers and removes their temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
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
