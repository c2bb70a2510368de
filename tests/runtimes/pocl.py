"""What the probes of images find in PoCL 3.1."""

from confirming import assert_confirmed

from clverify.harness.engine.pools import Pools
from clverify.harness.engine.settings import Settings
from clverify.harness.probes.catalogue import probes_of
from clverify.harness.probes.probing import run_probes


def test_the_width_of_an_image_buffer_aborts(pocl, tmp_path):
    probes = [probes_of(pocl.capabilities)[f"images/{n}"] for n in ("extents", "buffer/width")]
    results = (each.result for each in run_probes(Pools(), probes, pocl, Settings(jobs=1)))
    statuses = {each.name: each.status for each in results}
    assert statuses == {"images/extents": "pass", "images/buffer/width": "crash"}
    assert_confirmed("pocl_image_buffer_width", pocl, tmp_path)
