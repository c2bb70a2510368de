"""The options that steer the selector."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from ....device.kernels.catalogue import KERNELS
from ....device.select.selector import Selector
from ....reference.errors import InputError, choose
from ....reference.op import Op
from ...cases.language import alternatives
from ...engine.settings import Settings
from ...results.fingerprints import device_key
from ...results.run_files.reading import is_database
from ...results.tuning_file import TuningFile
from ...workers.discovery import Device
from .common import require_writable, warn

_MODES = ("off", "use", "tune")

KernelOption = Annotated[
    list[str] | None, typer.Option(metavar="NAME,...", help="Check only these kernels.")
]
OneKernelOption = Annotated[str | None, typer.Option(metavar="NAME", help="Run this kernel.")]
VariantOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Run this variant of --kernel; `explain` lists them."),
]
PatternOption = Annotated[
    str | None, typer.Option(metavar="NAME,...", help="Run only these data patterns.")
]
SelectedOnlyOption = Annotated[
    bool, typer.Option("--selected-only", help="Check only each case's selected kernel.")
]
ForceOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME,...", help="An op with a kernel here uses the first that fits, and no other."
    ),
]
DenyOption = Annotated[
    list[str] | None, typer.Option(metavar="NAME,...", help="Never use these kernels.")
]
WeightsReorderOption = Annotated[
    bool,
    typer.Option(
        "--weights-reorder/--no-weights-reorder",
        help="Reorder weights, once, for a kernel that wants another layout.",
    ),
]
InputReorderOption = Annotated[
    bool | None,
    typer.Option(
        "--input-reorder/--no-input-reorder",
        show_default=False,
        help="The same for inputs, in each execution. [default: for fully connected only]",
    ),
]
TuningOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Select by this file from `clverify tune`.")
]
TuningModeOption = Annotated[
    str | None,
    typer.Option(
        metavar="MODE",
        help="off, use, or tune (also tune and store the cases that the file lacks). "
        "[default: use with --tuning, else off]",
    ),
]


def kernel_names(option: str, texts: Sequence[str] | None) -> list[str]:
    """Read an option's values, each one name or several with commas."""
    known = [kernel.name for kernel in KERNELS]
    return [choose(name, known, "kernel") for t in texts or () for name in alternatives(option, t)]


def narrowed_to(op: Op, kernel: str | None, variant: str | None, pattern: str | None) -> Settings:
    """For a command that takes one case."""
    if variant is not None and kernel is None:
        raise InputError("--variant belongs to one kernel; add --kernel NAME")
    kernels = [each.name for each in KERNELS if each.op is type(op)]
    patterns = [each.name for each in op.patterns()]
    named = () if pattern is None else alternatives("--pattern", pattern)
    return Settings(
        kernels=[] if kernel is None else [choose(kernel.lower(), kernels, f"{op.name} kernel")],
        variant=variant and "".join(variant.lower().split()),
        patterns=[choose(name, patterns, f"{op.name} pattern") for name in named],
    )


def selector_of(
    force: Sequence[str] | None,
    deny: Sequence[str] | None,
    weights_reorder: bool,
    input_reorder: bool | None,
) -> Selector:
    forced, denied = kernel_names("--force", force), kernel_names("--deny", deny)
    if both := [name for name in forced if name in denied]:
        raise InputError(f"{both[0]} is both forced and denied; take it out of one list")
    return Selector(
        force=forced, deny=denied, reorder_weights=weights_reorder, reorder_inputs=input_reorder
    )


def open_tuning(path: Path | None, mode: str | None) -> tuple[TuningFile | None, bool]:
    """The file to select by, and whether its misses are to be tuned."""
    mode = choose((mode or ("use" if path else "off")).strip().lower(), _MODES, "tuning mode")
    if mode == "off":
        return None, False
    if path is None:
        raise InputError(f"--tuning-mode {mode} needs a file; add --tuning FILE")
    if mode == "tune":
        require_writable(path, "--tuning")
    elif is_database(path):
        raise InputError(f"--tuning {path} is a run file; name one that `clverify tune` wrote")
    tuning = TuningFile(path, writing=mode == "tune")
    for text in tuning.warnings:
        warn(text)
    return tuning, mode == "tune"


def warn_if_unused(tuning: TuningFile | None, used: bool, devices: Sequence[Device]) -> None:
    """A file of other cases, or from another device, must not pass for a tuned run."""
    if tuning and not used:
        name = "; ".join(device_key(each.capabilities) for each in devices) or "the cluster"
        warn(f"{tuning.path} gave no choice for these cases on {name}; priority decided")
