import pytest

from clverify.harness.workers.discovery import discover


@pytest.fixture(scope="module")
def pocl():
    for each in discover().devices:
        if "PoCL 3.1" in each.capabilities.platform_version:
            return each
    pytest.skip("needs PoCL 3.1 (on Debian 12, apt install pocl-opencl-icd)")
