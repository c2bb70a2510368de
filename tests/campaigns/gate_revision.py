"""Gates this checkout against a git revision, and exits as `clverify bench --baseline` does.

The revision only has to sweep: its plans are replayed beside today's, and its times unused.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

CLVERIFY = [sys.executable, "-P", "-m", "clverify.harness"]
PACKAGES = ["reference", "device", "harness"]
ROOT = Path(__file__).parents[2]


def unpack(revision, folder):
    """The three folders are the `clverify` namespace as it is installed."""
    (package := folder / "clverify").mkdir()
    archive = folder / "revision.tar"
    git = ["git", "-C", ROOT, "archive", "--output", archive, "--end-of-options", revision]
    if subprocess.run([*git, *PACKAGES], check=False).returncode:
        sys.exit(2)
    subprocess.run([sys.executable, "-m", "tarfile", "--extract", archive, package], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `bench`.")
    parser.add_argument("revision", nargs="?", default="HEAD")
    parser.add_argument("--source", action="append", help="by default smoke and resnet50")
    parser.add_argument("--every-kernel", action="store_true", help="not just the selected ones")
    parser.add_argument("--device")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="store old.db and new.db here")
    options, for_bench = parser.parse_known_args()
    with TemporaryDirectory() as scratch:
        unpack(options.revision, Path(scratch))
        old, new = (Path(options.keep or scratch, name) for name in ("old.db", "new.db"))
        both = [*(options.source or ["smoke", "resnet50"])]
        both += ["--selected-only"] * (not options.every_kernel)
        both += ["--device", options.device] if options.device else []
        both += [word for word in for_bench if word == "--overwrite"]
        print(f"Sweeping {options.revision}", flush=True)
        then = os.environ | {"PYTHONPATH": scratch}
        swept = subprocess.run([*CLVERIFY, "sweep", *both, "--out", old], env=then, check=False)
        # A revision with failures is still a baseline.
        if swept.returncode not in (0, 1) or not old.exists():
            sys.exit(swept.returncode)
        bench = [*CLVERIFY, "bench", *both, "--baseline", old, "--out", new, *for_bench]
        sys.exit(subprocess.run(bench, check=False).returncode)


if __name__ == "__main__":
    main()
