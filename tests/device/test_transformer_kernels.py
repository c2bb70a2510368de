"""What the generic tests leave out of the kernels of rms_norm, rope, glu and mvn."""

from pathlib import Path

import pytest
from built_in import parse_case
from recorded import H200
from running import assert_plans_right, clverify, not_passing, rows_of, with_capabilities

from clverify.device.select.selector import Selector

RELEASE = Path(__file__).parents[1] / "harness" / "stored" / "release"


def test_every_way_of_sharing_angles(device):
    op = parse_case("rope:input=2x7x3x24:rotated=16:angles=base")
    plans = [each.plan for each in Selector().variants(op, device.capabilities, "rope_vectors")]
    assert len(plans) == 4
    assert_plans_right(op, plans, device)


@pytest.mark.one_driver
@pytest.mark.long
def test_a_released_plugin_takes_a_later_activation(device):
    case = "scale:input=2x3x4x5:activation=hard_swish"
    done = clverify("sweep", case, "--repeats=0", f"--plugin={RELEASE / 'scale.py'}")
    assert (done.returncode, "1 passed" in done.stdout) == (0, True)


@pytest.mark.one_driver
@pytest.mark.long
def test_work_sizes_of_a_gpu(device):
    cases = [
        "rms_norm:input=5x576:residual=yes:bias=yes:dtype=f16",
        "rms_norm:input=2x40001:scale=plus_one",
        "mvn:input=1x8x64x65:groups=2:scale_shift=feature:mean_inv_var=yes:layout=byxf",
        "mvn:input=40x8x9x9:axis=byx:mean_inv_var=yes:layout=byxf",
        "rope:input=2x5x3x64:pairs=neighbours:dtype=bf16",
    ]
    gpu = with_capabilities(device, kind="gpu", compute_units=H200.compute_units)
    rows = rows_of(list(map(parse_case, cases)), gpu, selected_only=True)
    assert (len(rows), not_passing(rows)) == (len(cases), [])
