"""The example's wrappers on a pinned llama.cpp, with their verdicts on Intel's CPU runtime."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from running import clverify
from third_party import LLAMA_CPP, LLAMA_CPP_ROOT, unpacked

from clverify.device.select.registry import BUILT_IN
from clverify.harness import api
from clverify.harness.cases.language import parse_case
from clverify.harness.plugins.loading import with_file

KERNELS = "ggml/src/ggml-opencl/kernels"
EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "llama_cpp"
PLUGIN = "--plugin", EXAMPLE / "plugin.py"
CONFIRMATIONS = sorted(Path(__file__).with_name("confirmations").glob("llama_cpp_*.py"))
# Modules of the example, in parts that take about as long as each other.
PARTS = (
    "products",
    "attention image_products experts",
    "norms softmax rope gates reductions convolutions",
    "unary binary moving",
)
# The kernels that fail even on their example, with the severity.
FAILING = {
    "ggml_norm_mul_add": "imprecise",
    "ggml_group_norm_mul_add": "imprecise",
    "ggml_reglu_f16": "wrong",
    "ggml_mul_mv_id_mxfp4_f32_flat": "wrong",
    "ggml_flash_attn_f32_q1": "wrong",
    "ggml_flash_attn_f16_q1": "wrong",
}


@pytest.fixture(scope="session")
def checkout():
    return unpacked(*LLAMA_CPP, [f"{LLAMA_CPP_ROOT}/{KERNELS}/"]) / LLAMA_CPP_ROOT


@pytest.fixture
def registry(checkout, monkeypatch):
    monkeypatch.setenv("LLAMA_CPP", str(checkout))
    return with_file(BUILT_IN, PLUGIN[1])


@pytest.fixture
def intel(device):
    assert "cl_intel_required_subgroup_size" in device.capabilities.extensions


@pytest.fixture
def swept(registry, intel, tmp_path):
    def rows(*words, **environment):
        run = tmp_path / "run.db"
        options = "--jobs", 1, "--out", run, "--overwrite"
        done = clverify("sweep", *PLUGIN, *options, *words, **environment)
        assert done.returncode in (0, 1), done.stdout + done.stderr
        return api.read_rows(run)

    return rows


def family_of(kernel):
    return type(kernel).__module__.rpartition(".")[2]


@pytest.mark.parametrize("families", PARTS)
def test_each_wrapper_gets_its_verdict(registry, swept, families):
    assert set(map(family_of, registry.plugin_kernels)) == set(" ".join(PARTS).split())
    examples = {
        kernel.name: parse_case(f"{kernel.op.name}:{example}", registry).id
        for kernel in registry.plugin_kernels
        for example in kernel.boundaries
        if family_of(kernel) in families.split()
    }
    rows = swept(*examples.values(), "--kernel", ",".join(examples), "--repeats", 1)
    found = {
        row.kernel: row.severity or row.status for row in rows if row.case == examples[row.kernel]
    }
    assert found == {name: FAILING.get(name, "pass") for name in examples}


def test_reading_past_the_last_rows_is_found(swept):
    case = "fully_connected:input=1x2304:outputs={}:weights=q4_0:bias=none".format
    rows = swept(case(8), case(9), "--kernel", "ggml_mul_mat_q4_0_f32_8x_flat")
    found = {row.case: (row.status, "read past the end" in row.message) for row in rows}
    assert found == {case(8): ("pass", False), case(9): ("fail", True)}


def test_a_short_last_group_is_normalised_alone(registry):
    """No kernel gets this right, so nothing else holds the reference."""
    op = parse_case("uneven_group_norm:input=2x8x5:groups=3", registry)
    values = np.random.default_rng(0).normal(2, 1, op.input).astype(np.float32)
    result = np.full(op.input, np.nan)
    for block in op.reference({"input": values}):
        result[block.region] = block.interval.value
    for features in (slice(0, 3), slice(3, 6), slice(6, 8)):
        assert np.allclose(result[:, features].mean((1, 2)), 0)
        assert np.allclose(result[:, features].var((1, 2)), 1, atol=1e-4)


def has_short_group(op):
    return op.input[1] % op.group_features


@pytest.mark.parametrize(
    ("kernel", "severity", "is_exposed"),
    [
        ("ggml_norm_mul_add", "imprecise", lambda op: True),
        ("ggml_soft_max", "wrong", lambda op: op.input[-1] > 4),
        ("ggml_rms_norm", "wrong", lambda op: op.input[-1] % 4),
        ("ggml_group_norm", "wrong", has_short_group),
    ],
)
def test_the_default_sweep_finds_the_bug(registry, swept, kernel, severity, is_exposed):
    failures = [row for row in swept("--kernel", kernel, "--budget", "1s") if row.status == "fail"]
    assert severity in {row.severity for row in failures}
    assert all(is_exposed(parse_case(row.case, registry)) for row in failures)
    if severity == "imprecise":
        assert any("one_pass_variance" in row.passes_with for row in failures)


@pytest.mark.parametrize(
    "program",
    [each for each in CONFIRMATIONS if each.stem != "llama_cpp_common"],
    ids=lambda p: p.stem,
)
def test_a_program_without_clverify_confirms(checkout, intel, program):
    done = clverify(command=[sys.executable, program], LLAMA_CPP=str(checkout))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "for the control" in done.stdout


@pytest.mark.parametrize("folder", ["", "no/such/folder"])
def test_without_a_checkout_there_is_one_line(folder):
    done = clverify("kernels", *PLUGIN, LLAMA_CPP=folder)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert "LLAMA_CPP" in line


def test_what_a_version_lacks_refuses_only_its_kernel(checkout, intel, tmp_path):
    kernels = shutil.copytree(checkout / KERNELS, tmp_path / KERNELS)
    (kernels / "mul_mv_q4_0_f32_v.cl").unlink()
    (kernels / "mul_mv_q4_0_f32.cl").write_text("")
    case = "fully_connected:input=1x64:outputs=8:weights=q4_0:bias=none"
    said = clverify("explain", case, *PLUGIN, LLAMA_CPP=str(tmp_path)).stdout
    assert "q4_0_f32_v: rejected\n  this llama.cpp has no mul_mv_q4_0_f32_v.cl" in said
    assert "q4_0_f32: rejected\n  this llama.cpp has no kernel_mul_mat_q4_0_f32" in said
    assert "ggml_mul_mat_q4_0_f32_8x_flat: eligible" in said
