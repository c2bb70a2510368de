"""Writes an experiment as a C program that needs only OpenCL's headers, and tries that program."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil, isinf, isnan
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import jinja2
import numpy as np

from ...device.capabilities import Capabilities
from ...device.codegen import ptx
from ...device.plan import Argument, Buffer, LocalMemory, Plan, Scalar
from ...device.runtime.timing import LEAST_SHARE, MOST_SHARE
from ...reference.tensors.dtypes import DType, holds_floats
from ...reference.tensors.tensor import Array
from ..common.files import replace_text, replacing
from ..verdict.experiment import MAY_BE_NAN, MOST_BUSY_ITEMS, Allowed, Experiment
from ..workers.parent.device import Device
from .privacy import anonymous

PROGRAM, DATA_FOLDER = "repro.c", "data"
# Larger arrays go to files beside the program.
_MOST_EMBEDDED_ELEMENTS = 1 << 13
# Wider than a sweep's, since it also stands for the arena around those.
_GUARD_BYTES = 1 << 16
_ESCAPES = {ord("\n"): "\\n", ord('"'): '\\"', ord("\\"): "\\\\"}
_COMPILE_SECONDS = 120


def c_string(text: str) -> str:
    """Octal escapes end by themselves, and `??` could start a trigraph."""
    parts = (_ESCAPES.get(b) or (chr(b) if 32 <= b < 127 else f"\\{b:03o}") for b in text.encode())
    return '"' + "".join(parts).replace("??", "?\\?").replace("??", "?\\?") + '"'


def c_comment(text: str) -> str:
    return " ".join(text.split()).replace("*/", "* /").replace("/*", "/ *").replace("??", "? ?")


def _literal(value: float) -> str:
    if isnan(value):
        return "NAN"
    if isinf(value):
        return "-" * (value < 0) + "INFINITY"
    return (
        f"{np.float32(value)!s}f"
        if isinstance(value, float)
        else f"{value}{'u' if value >= 2**63 else ''}"
    )


@dataclass(frozen=True)
class _CArray:
    name: str
    values: Array

    @property
    def file(self) -> str | None:
        is_large = self.values.size > _MOST_EMBEDDED_ELEMENTS
        return f"{DATA_FOLDER}/{self.name}.bin" if is_large else None

    @property
    def c_type(self) -> str:
        dtype = DType.of(self.values)
        assert dtype
        return f"cl_{dtype.c_type}"

    @property
    def literals(self) -> Iterator[str]:
        if holds_floats(self.values) and self.values.itemsize == 2:
            return (f"0x{bits:04x}" for bits in self.values.view(np.uint16).tolist())
        # The fill in a boolean tensor's padding is neither true nor false.
        is_boolean = self.values.dtype == np.bool_
        return map(_literal, (self.values.view(np.uint8) if is_boolean else self.values).tolist())


class _CBuffer(NamedTuple):
    name: str
    role: str
    dtype: str
    elements: int
    # By field of the C struct.
    arrays: dict[str, _CArray]
    twin: int | None


def _place(plan: Plan, name: str) -> int:
    return [buffer.name for buffer in plan.buffers].index(name)


def _c_buffer(experiment: Experiment, buffer: Buffer) -> _CBuffer:
    name, rule = buffer.name, experiment.allowed.get(buffer.name)
    # A buffer's name may be no C identifier.
    stem = name if name.isidentifier() and name.isascii() else f"b{_place(experiment.plan, name)}"
    arrays = {}
    if buffer.role == "input":
        arrays["low"] = _CArray(f"{stem}_values", experiment.inputs[name])
    elif isinstance(rule, Allowed):
        is_exact = rule.low.tobytes() == rule.high.tobytes()
        arrays["low"] = _CArray(f"{stem}_{'expected' if is_exact else 'lowest'}", rule.low)
        if not is_exact:
            arrays["high"] = _CArray(f"{stem}_highest", rule.high)
        signs_count = holds_floats(rule.low) and (rule.low == 0).any()
        if (rule.flags & (0xFF if signs_count else MAY_BE_NAN)).any():
            arrays["flags"] = _CArray(f"{stem}_flags", rule.flags)
    twin = _place(experiment.plan, rule) if isinstance(rule, str) else None
    return _CBuffer(name, buffer.role, buffer.tensor.dtype, buffer.tensor.stored_size, arrays, twin)


def _c_argument(plan: Plan, argument: Argument) -> str:
    """The size and the address that clSetKernelArg takes."""
    if isinstance(argument, LocalMemory):
        return f"{argument.size}, NULL"
    if isinstance(argument, Scalar):
        value = _CArray("", np.array([argument.value], argument.dtype.numpy))
        return f"sizeof({value.c_type}), &({value.c_type}){{{next(value.literals)}}}"
    return f"sizeof(cl_mem), &buffers[{_place(plan, argument)}].memory"


def _added_options(device: Capabilities) -> list[str]:
    """pyopencl adds these to every build."""
    variables = (text.partition("=") for text in device.build_environment)
    return [anonymous(value) for name, _, value in variables if name == "PYOPENCL_BUILD_OPTIONS"]


def write_program(
    experiment: Experiment, device: Capabilities, title: str, seconds: float, folder: Path
) -> None:
    plan = experiment.plan
    buffers = [_c_buffer(experiment, buffer) for buffer in plan.buffers]
    arrays = [array for buffer in buffers for array in buffer.arrays.values()]
    for array in arrays:
        if array.file:
            with replacing(folder / array.file) as draft:
                draft.write_bytes(array.values.data)
    launches: list[dict[str, Any]] = [
        vars(launch) | {"arguments": [_c_argument(plan, each) for each in launch.arguments]}
        for launch in sorted(plan.launches, key=lambda launch: not launch.setup)
    ]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"string": c_string, "comment": c_comment}
    text = environment.get_template("repro.c.j2").render(
        title=title,
        device=device,
        experiment=experiment,
        plan=plan,
        buffers=buffers,
        dtypes=list(DType),
        arrays=arrays,
        launches=launches,
        seconds=ceil(seconds),
        guard_bytes=_GUARD_BYTES,
        retargeted=[i for i, each in enumerate(plan.programs) if ptx.HOPPER_OPTION in each.options],
        added_options=_added_options(device),
        late_mark=ptx.LATE.decode(),
        most_busy_items=MOST_BUSY_ITEMS,
        timer_shares=(LEAST_SHARE, MOST_SHARE),
    )
    replace_text(folder / PROGRAM, text)


class ProgramRun(NamedTuple):
    # None if it could not be compiled.
    exit_code: int | None
    output: str

    @property
    def shows_fault(self) -> bool:
        return self.exit_code == 1


def run_program(folder: Path, device: Device, seconds: float) -> ProgramRun:
    if not (compiler := shutil.which(os.environ.get("CC", "cc"))):
        return ProgramRun(None, "there is no C compiler here")
    library = ["-framework", "OpenCL"] if sys.platform == "darwin" else ["-lOpenCL"]
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        program = str(Path(scratch, "repro"))
        made = _run([compiler, PROGRAM, "-o", program, *library], folder, None, _COMPILE_SECONDS)
        if made.exit_code != 0:
            return ProgramRun(None, made.output or f"{compiler} failed")
        cold = replace(device.driver, cold_cache=scratch)
        environment = cold.environment_for_any_loader(Path(scratch))
        return _run([program, device.capabilities.name], folder, environment, seconds)


def _run(
    words: list[str], folder: Path, environment: dict[str, str] | None, seconds: float
) -> ProgramRun:
    try:
        done = subprocess.run(
            words,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return ProgramRun(None, f"it had not ended after {seconds:.0f} s")
    return ProgramRun(done.returncode, done.stdout.strip())
