"""Real programs are captured, and replay with no false alarm."""

import subprocess
import sys

import pytest
from capturing import PROGRAMS, captured, compiled, misses_of
from third_party import LLAMA_CPP, LLAMA_CPP_ROOT, unpacked

from clverify.harness import api

pytestmark = pytest.mark.every_driver
# confirmations/opencv_gemm_rows.py shows it.
TRUE_FAULTS = {"gemm_32_1_NT_BUFFER_1_0_float": "invalid_access"}
# confirmations/pocl_separable_filter.py shows it.
MISCOMPILED_BY_POCL = {"sep_filter"}
# test-backend-ops has shapes that take a CPU minutes at -O0.
SMALL_SHAPES = r"^(?!.*([^.0-9][0-9]{4,}[^.0-9]|[^.0-9][0-9]{3},[0-9]{3}|bs=\[[2-9]|nr=\[[2-9]))"
PROJECT = """
cmake_minimum_required(VERSION 3.14)
project(tests C CXX)
set(CMAKE_CXX_STANDARD 17)
add_subdirectory(${LLAMA_CPP}/ggml ggml)
add_executable(test-backend-ops ${LLAMA_CPP}/tests/test-backend-ops.cpp)
target_link_libraries(test-backend-ops ggml pthread)
"""


def assert_replays(trace, least_kernels):
    """On Intel's runtime every launch gets a verdict. PoCL gives one to those that it builds."""
    assert [each for each in misses_of(trace) if "--max-size" not in each] == []
    rows = api.sweep(trace.path, device="intel")
    assert len({row.kernel for row in rows}) >= least_kernels
    others = {row.kernel: row.fault or row.message for row in rows if row.status != "pass"}
    assert others.items() <= TRUE_FAULTS.items()
    elsewhere = api.sweep(trace.path, device="pocl")
    assert {row.kernel for row in elsewhere if row.severity} <= MISCOMPILED_BY_POCL
    assert any(row.status == "pass" for row in elsewhere)


@pytest.mark.parametrize(
    ("ops", "least_kernels"),
    [(("gaussian", "affine", "sum"), 3), pytest.param((), 100, marks=pytest.mark.long)],
)
def test_opencv(ops, least_kernels, cpu, tmp_path):
    program = sys.executable, PROGRAMS / "opencv_ops.py", *ops
    trace, _ = captured(cpu, tmp_path / "cv.trace", *program, OPENCV_OPENCL_DEVICE=":CPU:0")
    assert_replays(trace, least_kernels)


@pytest.mark.parametrize(
    ("models", "least_kernels"), [(("mlp",), 10), pytest.param((), 60, marks=pytest.mark.long)]
)
def test_tinygrad_whose_launches_come_from_binaries(models, least_kernels, cpu, tmp_path):
    program = sys.executable, PROGRAMS / "tinygrad_steps.py", *models
    trace, _ = captured(cpu, tmp_path / "tinygrad.trace", *program, keep=1, DEV="CL")
    assert_replays(trace, least_kernels)


@pytest.mark.long
def test_llama_cpps_own_tests(cpu, tmp_path):
    wanted = [f"{LLAMA_CPP_ROOT}/{each}" for each in ("ggml/", "tests/test-backend-ops.cpp")]
    checkout = unpacked(*LLAMA_CPP, wanted) / LLAMA_CPP_ROOT
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    options = "-DGGML_OPENCL=ON", "-DGGML_OPENCL_USE_ADRENO_KERNELS=OFF", f"-DLLAMA_CPP={checkout}"
    subprocess.run(["cmake", "-B", "build", *options], cwd=tmp_path, check=True)
    subprocess.run(["cmake", "--build", "build", "-j2"], cwd=tmp_path, check=True)
    ops = "NORM,RMS_NORM,GROUP_NORM,SWIGLU,GEGLU,SOFT_MAX,ROPE,GET_ROWS,CONCAT,MUL_MAT"
    trace, _ = captured(
        cpu,
        tmp_path / "llama.trace",
        *(
            tmp_path / "build" / "test-backend-ops",
            "-b",
            "GPUOpenCL",
            "-o",
            ops,
            "-p",
            SMALL_SHAPES,
        ),
        keep=1,
        code=1,  # its softmax is wrong on this driver
        LD_PRELOAD=str(compiled("for_llama_cpp", tmp_path, "-shared", "-fPIC")),
        GGML_OPENCL_PLATFORM="0",
        GGML_OPENCL_DEVICE="0",
    )
    assert_replays(trace, 50)
