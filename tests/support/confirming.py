"""Runs the programs that confirm other projects' bugs without clverify."""

import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "runtimes" / "confirmations"


def assert_confirmed(name, device, scratch):
    environment = device.driver.environment(scratch) | {"PYOPENCL_NO_CACHE": "1"}
    words = [sys.executable, FOLDER / f"{name}.py"]
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    assert (done.returncode, bool(done.stdout)) == (0, True), done.stdout + done.stderr
