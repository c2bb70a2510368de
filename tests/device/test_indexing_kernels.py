"""What the random cases and `full` leave out for slice, gather, resize and deconvolution."""

import numpy as np
import pytest
from built_in import parse_case
from recorded import H200
from running import assert_plans_right, clverify, not_passing, rows_of, with_capabilities

from clverify.device.select.selector import Selector


@pytest.mark.parametrize(
    "case",
    [
        "slice:input=2x3x5x13:padding=0x0x1x1:outside=reflect:dtype=f16",
        "gather:input=9x64:indices=5:index_range=negative:weights=q8_0:dtype=f16",
        "resize:input=1x16x5x4:scale=2:mode=cubic:dtype=f16:layout=byxf",
        "deconvolution:input=1x16x4x4:filters=8:window=4:stride=2:padding=1:dtype=bf16",
    ],
)
@pytest.mark.one_driver
def test_work_sizes_of_a_gpu(case, device):
    as_gpu = with_capabilities(device, kind="gpu", compute_units=H200.compute_units)
    rows = rows_of([parse_case(case)], as_gpu, selected_only=True)
    assert [row.kernel.endswith("_ref") for row in rows] == [False]
    assert not_passing(rows) == []


@pytest.mark.parametrize(
    "case",
    [
        # Places pass 2^32, though every buffer is tiny.
        "slice:input=2x7:step=1x4294967297:size=2x5:outside=wrap",
        "deconvolution:input=1x1x2:filters=2:window=2:stride=4294967296:padding=4294967295x0",
    ],
)
@pytest.mark.one_driver
def test_far_places(case, device):
    assert not_passing(rows_of([parse_case(case)], device)) == []


@pytest.mark.one_driver
def test_every_share_of_the_planes(device):
    op = parse_case("resize:input=1x19x3:size=8:mode=linear")
    plans = [each.plan for each in Selector().variants(op, device.capabilities, "resize_planes")]
    assert len(plans) == 5
    assert_plans_right(op, plans, device)


def test_a_given_index_out_of_range_never_reaches_a_kernel(tmp_path):
    np.savez(path := tmp_path / "in.npz", input=np.ones((4, 2)), indices=[1 << 30])
    done = clverify("run", "gather:input=4x2:indices=1", "--inputs", str(path))
    assert done.returncode == 2
    assert "indices holds 1073741824, which is not from 0 to 3" in done.stderr
