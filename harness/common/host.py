"""What this machine has."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from .text import command_line

_SHARE_OF_MEMORY = 0.75


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def default_memory() -> int:
    available = psutil.virtual_memory().available
    # In a container, psutil sees the whole host.
    with suppress(OSError, ValueError):
        available = min(available, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return int(available * _SHARE_OF_MEMORY)


def resident_bytes(pid: int) -> int:
    """Nothing, once the process has ended."""
    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.Error:
        return 0


def extra_command(extra: str) -> str:
    """The command that adds one of clverify's extras to this installation."""
    return command_line([sys.executable, "-m", "pip", "install", f"clverify[{extra}]"])
