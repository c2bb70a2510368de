"""Ways for tests to build the programs in programs/, and to capture them."""

import subprocess
from pathlib import Path

import numpy as np

from clverify.harness.capture.environment import Limits, capturing_environment
from clverify.harness.cases.traces.file import empty_trace, read_stored, read_trace

PROGRAMS = Path(__file__).with_name("programs")


def compiled(name, folder, *options):
    """programs/NAME.c as a program, or as whatever the options make of it."""
    made = folder / name
    words = ["cc", "-Wall", "-Werror", PROGRAMS / f"{name}.c", "-o", made, *options]
    subprocess.run([*words, "-pthread", "-ldl", "-lOpenCL"], check=True)
    return made


def captured(device, out, *command, keep=3, most_bytes=1 << 30, code=0, **environment):
    """The trace and the program's output. This spares the start of the command."""
    out.write_bytes(empty_trace())
    done = subprocess.run(
        list(map(str, command)),
        env=capturing_environment(device.driver, out, Limits(keep, most_bytes)) | environment,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert done.returncode == code, done.stderr
    return read_trace(out), done.stdout


def text_at(trace, blob):
    return read_stored(trace.path, trace.blobs[blob]).decode()


def ints_at(trace, blob):
    return np.frombuffer(read_stored(trace.path, trace.blobs[blob]), np.int32).tolist()


def before_and_after(trace, launch, memory=0):
    held = launch.memory[memory]
    return ints_at(trace, held.before), ints_at(trace, held.after)


def misses_of(trace):
    return [f"{miss.subject}: {miss.reason}" for miss in trace.misses]
