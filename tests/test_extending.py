"""The worked examples of docs/extending.md, added to a copy of the package as the page says."""

import re
import shutil
from pathlib import Path

import pytest
from running import clverify

from clverify import harness as installed

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")
REGISTRATIONS = {
    "reference/ops.py": "from .scale import Scale\nOPS['scale'] = Scale",
    "device/registry.py": "from .scale.scale_ref import ScaleRef\n"
    "from .softmax.softmax_rows import SoftmaxRows\nKERNELS += (SoftmaxRows(), ScaleRef())",
}


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    package = tmp_path_factory.mktemp("site") / "clverify"
    for part in ("reference", "device", "harness"):
        shutil.copytree(Path(installed.__file__).parents[1] / part, package / part)
    for name, code in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL):
        (package / name).parent.mkdir(exist_ok=True)
        (package / name).write_text(code, encoding="utf-8")
    for name, code in REGISTRATIONS.items():
        with (package / name).open("a") as file:
            file.write(code)
    return {"PYTHONPATH": str(package.parent)}


@pytest.mark.one_driver
def test_the_added_kernel_and_op_pass_their_cases_of_the_full_suite(extended, device):
    listed = clverify("sweep", "full", "--list", **extended).stdout.split()
    added = [case for case in listed if re.match(r"scale:|softmax:input=3x[789]\b(?!x)", case)]
    done = clverify("sweep", *added, "--kernel", "softmax_rows,scale_ref", **extended)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) >= 14
    assert "there are over 8 classes" in done.stdout
