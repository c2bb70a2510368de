"""Builds a bug report's C program, and tries it on the device that failed."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import NamedTuple
from uuid import uuid4

from ...device.runtime.drivers import NO_DRIVER_CACHES
from ...reference.errors import InputError
from ..common.c_compiler import compile_to
from ..common.errors import NotEstablishedError
from ..common.host import default_memory, resident_bytes
from ..common.text import size_text
from ..remote.building import compiler_for
from ..remote.installing import surveyed
from ..remote.shells import Shell, shell_at
from ..workers.parent.device import Device
from .c_program import DATA_FOLDER, PROGRAM, c_files

_COMPILE_SECONDS = 120
_POLL_SECONDS = 0.1


class ProgramRun(NamedTuple):
    # None if it could not be compiled or started.
    exit_code: int | None
    output: str

    @property
    def shows_fault(self) -> bool:
        """A compiler that overflows its stack leaves the program no room to report that."""
        return self.exit_code in (1, -signal.SIGSEGV)


def run_program(folder: Path, device: Device, seconds: float) -> ProgramRun:
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if not (remote := device.driver.remote):
            return _run_here(folder, device, seconds, Path(scratch))
        try:
            if shell := shell_at(remote.address):
                return _run_there(shell, folder, device, seconds, Path(scratch))
        except (InputError, NotEstablishedError) as error:
            return ProgramRun(None, str(error))
    return ProgramRun(None, "the link to the device cannot start other programs")


def _run_here(folder: Path, device: Device, seconds: float, scratch: Path) -> ProgramRun:
    if not (compiler := shutil.which(os.environ.get("CC", "cc"))):
        return ProgramRun(None, "there is no C compiler here")
    library = ["-framework", "OpenCL"] if sys.platform == "darwin" else ["-lOpenCL"]
    program = str(scratch / "repro")
    made = _run([compiler, PROGRAM, "-o", program, *library], folder, None, _COMPILE_SECONDS)
    if made.exit_code != 0:
        return ProgramRun(None, made.output or f"{compiler} failed")
    environment = replace(device.driver, cold_cache=str(scratch)).environment_for_any_loader(
        scratch
    )
    return _run([program, device.capabilities.name], folder, environment, seconds)


def _run_there(
    shell: Shell, folder: Path, device: Device, seconds: float, scratch: Path
) -> ProgramRun:
    """The program's exit code is printed, since the shell's could be the link's."""
    home, target, _ = surveyed(shell)
    sources = [folder / name for name in c_files(device)]
    compile_to(scratch / "repro", compiler_for(target), sources, PROGRAM)
    there = f"{home}/scratch-{uuid4().hex}"
    variables = (f"{name}={value}" for name, value in NO_DRIVER_CACHES.items())
    words = ["env", f"POCL_CACHE_DIR={there}", *variables, "./repro", device.capabilities.name]
    line = shlex.join([*words, device.driver.path or ""])
    try:
        shell.upload((scratch / "repro").read_bytes(), f"{there}/repro")
        for file in (folder / DATA_FOLDER).glob("*_*.bin"):
            shell.upload(file.read_bytes(), f"{there}/{DATA_FOLDER}/{file.name}")
        script = f'cd {shlex.quote(there)} && {line} 2>&1; printf "\\n%s" $?'
        output, _, code = shell.run(script, seconds=seconds).rpartition("\n")
    finally:
        with suppress(NotEstablishedError):
            shell.run(f"rm -rf {shlex.quote(there)}")
    return ProgramRun(
        int(code) if code.isdecimal() else None, output.strip() or "it printed nothing"
    )


def _run(
    words: list[str], folder: Path, environment: dict[str, str] | None, seconds: float
) -> ProgramRun:
    deadline, most_bytes = monotonic() + seconds, default_memory()
    with subprocess.Popen(
        words,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        try:
            while monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    output, _ = process.communicate(timeout=_POLL_SECONDS)
                    return ProgramRun(process.returncode, output.strip())
                if resident_bytes(process.pid) > most_bytes:
                    return ProgramRun(None, f"it took over {size_text(most_bytes)} of memory")
        finally:
            process.kill()
    return ProgramRun(None, f"it had not ended after {seconds:.0f} s")
