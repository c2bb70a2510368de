"""MNN's kernels, unmodified, through the wrappers of docs/examples/mnn."""

import os
import tomllib
from pathlib import Path

import pytest
from confirming import assert_confirmed
from running import NO_DRIVER, clverify

from clverify.device.select.registry import BUILT_IN
from clverify.harness import api
from clverify.harness.plugins.loading import with_file

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "docs" / "examples" / "mnn"
KERNELS = Path(os.environ.get("MNN_KERNELS") or ROOT.parent / "shared" / "data" / "mnn")
# Paths that the wrappers' own examples leave out.
MORE_CASES = (
    "convolution:input=1x5x9x7:filters=12:window=3x2:stride=2x3:dilation=3x2:activation=relu",
    "pooling:input=2x5x7x8:mode=average_padded:window=3:stride=2:padding=1:ceil=yes",
)
# On buffers, the sums are f32.
CONTROL = "pooling:input=1x4x56x56:mode=average:dtype=f16:layout=nc4hw4"
# By kernel and case, how it fails.
BUGS = {
    ("mnn_pooling", "pooling:input=1x4x56x56:mode=average:dtype=f16"): "is wrong at 4 of 4",
    ("mnn_global_pooling", "pooling:input=1x4x56x56:mode=average:dtype=f16"): "all infinite",
    ("mnn_global_pooling", "pooling:input=1x4x1x1"): "no function global_pooling",
    ("mnn_unary", "activation:input=1x5x3x40:activation=gelu_tanh"): "got -0, expected -7.02",
    ("mnn_unary", "activation:input=1x5x3x40:activation=round"): "got 3, expected 2",
}

pytestmark = pytest.mark.skipif(
    not KERNELS.is_dir(), reason=f"MNN's kernels are not in {KERNELS}; set MNN_KERNELS"
)


@pytest.fixture(scope="module")
def wrappers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MNN_KERNELS", str(KERNELS))
        yield with_file(BUILT_IN, EXAMPLE / "plugin.py").plugin_kernels


def rows_of(cases, kernels, run):
    """Those of the kernels that take each case."""
    options = "--plugin", EXAMPLE / "plugin.py", "--kernel", ",".join(kernels), "--out", run
    done = clverify("sweep", *dict.fromkeys(cases), *options, "--repeats", 1)
    assert run.exists(), done.stderr
    return [row for row in api.read_rows(run) if row.status != "unsupported"]


def test_each_wrapped_kernel_passes_in_both_types(wrappers, device, tmp_path):
    cases = [f"{k.op.name}:{keys}:dtype=f32,f16" for k in wrappers for keys in k.boundaries]
    names = [each.name for each in wrappers]
    rows = rows_of([*cases, *MORE_CASES], names, tmp_path / "run.db")
    assert [(row.kernel, row.case, row.message) for row in rows if row.status != "pass"] == []
    reached = {(row.kernel, "f16" in row.case) for row in rows}
    assert reached == {(name, is_half) for name in names for is_half in (False, True)}
    assert len(names) == 23


def test_its_bugs_are_found(wrappers, device, tmp_path):
    kernels = {"mnn_global_pooling_buf", *(kernel for kernel, _ in BUGS)}
    rows = rows_of([*(case for _, case in BUGS), CONTROL], kernels, tmp_path / "run.db")
    assert {row.status for row in rows if row.kernel == "mnn_global_pooling_buf"} == {"pass"}
    for (kernel, case), words in BUGS.items():
        (row,) = (r for r in rows if (r.kernel, r.case) == (kernel, api.parse_case(case).id))
        assert row.status in ("fail", "error")
        assert words in row.message


@pytest.mark.parametrize("name", ["pooling_sums", "global_pooling_of_one", "gelu", "round"])
def test_a_bug_is_confirmed_without_clverify(name, wrappers, device, tmp_path):
    assert_confirmed(f"mnn_{name}", device, tmp_path)


def test_each_file_is_counted_once(wrappers):
    table = tomllib.loads((EXAMPLE / "files.toml").read_text("utf-8"))
    wrapped = list({each.source_files[0].stem for each in wrappers})
    checkable, blocked = (
        [file for files in table[kind].values() for file in files]
        for kind in ("checkable", "blocked")
    )
    assert sorted(wrapped + checkable + blocked) == sorted(f.stem for f in KERNELS.glob("*.cl"))
    assert table["checkable"].keys() <= BUILT_IN.ops.keys()
    assert (len(wrapped), len(checkable), len(blocked)) == (10, 50, 16)


def test_the_folder_must_be_named():
    done = clverify("kernels", "--plugin", EXAMPLE / "plugin.py", MNN_KERNELS="", **NO_DRIVER)
    assert (done.returncode, "set MNN_KERNELS" in done.stderr) == (2, True)
