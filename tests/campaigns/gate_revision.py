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
FOR_BOTH = ["device", "kernel", "dtype", "layout", "batch", "force", "deny", "tuning"]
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
    parser = argparse.ArgumentParser(
        usage="%(prog)s [REVISION] [OPTION]...",
        description=__doc__,
        epilog="REVISION is HEAD by default. Other options go to `bench`.",
        allow_abbrev=False,
    )
    parser.add_argument("--source", action="append", help="by default smoke and resnet50")
    parser.add_argument("--every-kernel", action="store_true", help="not just the selected ones")
    for name in FOR_BOTH:
        parser.add_argument(f"--{name}", action="append", default=[])
    parser.add_argument("--keep", type=Path, metavar="DIR", help="store old.db and new.db here")
    words = sys.argv[1:]
    revision = words.pop(0) if words and not words[0].startswith("-") else "HEAD"
    options, for_bench = parser.parse_known_args(words)
    if revision == "HEAD" and for_bench and not for_bench[0].startswith("-"):
        parser.error("the revision goes first")
    with TemporaryDirectory() as scratch:
        unpack(revision, Path(scratch))
        old, new = (Path(options.keep or scratch, name) for name in ("old.db", "new.db"))
        both = [*(options.source or ["smoke", "resnet50"])]
        both += ["--selected-only"] * (not options.every_kernel)
        both += [f"--{name}={value}" for name in FOR_BOTH for value in getattr(options, name)]
        both += [word for word in for_bench if word == "--overwrite"]
        print(f"Sweeping {revision}", flush=True)
        then = os.environ | {"PYTHONPATH": scratch}
        swept = subprocess.run([*CLVERIFY, "sweep", *both, "--out", old], env=then, check=False)
        # A revision with failures is still a baseline.
        if swept.returncode not in (0, 1) or not old.exists():
            sys.exit(swept.returncode)
        bench = [*CLVERIFY, "bench", *both, "--baseline", old, "--out", new, *for_bench]
        sys.exit(subprocess.run(bench, check=False).returncode)


if __name__ == "__main__":
    main()
