import doctest
import subprocess
import sys
from ctypes.util import find_library

import numpy as np
import pytest
from pages import ROOT, python_blocks

from clverify.harness import api


def test_docstring_examples():
    assert doctest.testmod(api) == (0, 5)


@pytest.mark.slice
def test_sweep_returns_rows_in_case_order(device):
    assert device.id in api.device_ids()
    rows = api.sweep("reorder:input=2x3,4x5", device=device.id, seed=3)
    assert [(row.case, row.status) for row in rows] == [
        ("reorder:input=2x3", api.Status.PASS),
        ("reorder:input=4x5", api.Status.PASS),
    ]


def test_the_callers_process_loads_no_driver_and_needs_no_main_guard(device, tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import sys\nfrom clverify.harness import api\n"
        "print(api.sweep('reorder:input=2x3')[0].status, 'pyopencl' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, script], text=True) == "pass False\n"


def test_an_implementation_that_is_wrong_or_shows_nothing_fails_the_assertion():
    with pytest.raises(AssertionError, match=r"pattern special: .*\n.* expected nan"):
        api.assert_correct("eltwise:input=4x64+4x64:mode=max", lambda **x: np.fmax(*x.values()))
    with pytest.raises(AssertionError, match="inconclusive"):
        api.assert_correct("activation:input=2x9:activation=linear@0@0", lambda input: 0 * input)


def test_an_implementation_may_change_its_arguments():
    case = "activation:input=2x9:activation=negative"
    api.assert_correct(case, lambda input: {"output": np.negative(input, out=input)})


ON_DEVICE = """
import pytest

case = "convolution:input=1x3x4x5:filters=2:window=2:layout=byxf:out_layout=bfyx_f16:in_pad=1"
layer = api.build(case, queue := api.open_queue())
api.assert_correct(case, lambda **inputs: layer.download(layer(layer.upload(inputs))))

given = layer.upload(next(api.inputs(case))[1])
assert given["input"].shape == (3, 6, 7, 5)
with pytest.raises(api.InputError, match="in byxf the case needs 3x6x7x5 of float32"):
    layer(given | {"input": given["input"].reshape(3, 5, 6, 7)})
copy = api.build("reorder:input=1x2", queue, kernel="reorder_ref")
with pytest.raises(api.InputError, match="output shares its buffer"):
    copy({"input": given["bias"]}, {"output": given["bias"]})
"""


@pytest.mark.one_driver
def test_the_manuals_examples_and_arrays_on_the_device(device):
    code = "\n".join([*python_blocks("python.md")[:2], ON_DEVICE])
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout[:5]) == (0, "gemm_"), done.stderr


@pytest.mark.long
@pytest.mark.skipif(not find_library("clblast"), reason="needs CLBlast (apt install libclblast1)")
def test_the_clblast_example(device):
    words = [sys.executable, ROOT / "docs" / "examples" / "clblast_gemm.py", "gemm:input=9x17+17x5"]
    assert subprocess.check_output(words, text=True).startswith(
        "pass gemm:input=9x17+17x5: CLBlast"
    )
