"""What the last release offered still works. `stored/release` was made by it, and never changes."""

import inspect
import json
from collections import defaultdict
from hashlib import sha256
from pathlib import Path

import pytest
import typer
from built_in import gather
from recorded import RECORDED
from running import clverify

from clverify.device.select.selector import Selector
from clverify.harness import api
from clverify.harness.cases.overrides import Overrides
from clverify.harness.cli.app import app

RELEASE = Path(__file__).parent / "stored" / "release"
RECORD = json.loads((RELEASE / "interface.json").read_text())


@pytest.mark.parametrize("suite", ["smoke", "full"])
def test_a_suite_has_its_cases(suite):
    assert set(api.case_ids(suite)) >= set((RELEASE / f"{suite}.suite").read_text().splitlines())


@pytest.mark.parametrize("recorded", RECORDED)
@pytest.mark.parametrize("suite", ["smoke", pytest.param("full", marks=pytest.mark.long)])
def test_each_kernel_makes_its_plans(suite, recorded):
    """Tuning files and baselines know a plan by its digest."""
    digests = defaultdict(sha256)
    for op in gather([RELEASE / f"{suite}.suite"], Overrides()).cases:
        for each in Selector().select(op, RECORDED[recorded]):
            if each.plan:
                digests[each.kernel].update(f"{op.id} {each.rank} {each.plan.digest}".encode())
    found = {kernel: digest.hexdigest()[:12] for kernel, digest in digests.items()}
    assert found.items() >= RECORD["plans"][suite][recorded].items()


def test_the_api_has_its_names_and_their_arguments():
    for name, (parameters, attributes) in RECORD["api"].items():
        value = getattr(api, name)
        assert name in api.__all__
        assert set(attributes) <= set(dir(value)), name
        if parameters:
            now = [each for each in inspect.signature(value).parameters if each in parameters]
            assert now == parameters


def test_each_command_has_its_flags():
    commands = typer.main.get_command(app).commands
    for name, flags in RECORD["flags"].items():
        assert set(flags) <= {
            f for p in commands[name].params for f in (*p.opts, *p.secondary_opts)
        }


@pytest.mark.one_driver
def test_its_plugins_pass(device):
    plugins = sorted(RELEASE.glob("*.py"))
    cases = ["softmax:input=129x5", "eltwise:input=3x65+3x65", "scale:input=2x3x4x5:factor=0.1"]
    cases += ["convolution:input=1x3x6x6:filters=4:window=3"]
    kernels = "softmax_rows,axpy,scale_ref,my_convolution"
    done = clverify("sweep", *cases, "--kernel", kernels, *(f"--plugin={file}" for file in plugins))
    assert (done.returncode, "4 rows of 4 cases: 4 passed" in done.stdout) == (0, True)
