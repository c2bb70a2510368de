import doctest
import subprocess
import sys

import pytest

from clverify.harness import api


def test_docstring_examples():
    assert doctest.testmod(api) == (0, 3)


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
