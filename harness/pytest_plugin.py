"""The pytest plugin. It imports the rest of clverify only for a test that uses it."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pyopencl import CommandQueue

_MARKER = "clverify_cases"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("clverify").addoption(
        "--clverify-device",
        metavar="ID",
        help="an id from `clverify devices` (default: $CLVERIFY_DEVICE, else a GPU, else a CPU)",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{_MARKER}(*sources, dtype=None, batch=None, dims=None): "
        "run the test with each case of these sources as its argument `case`",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if not (marker := metafunc.definition.get_closest_marker(_MARKER)):
        return
    from .api import InputError, case_ids

    try:
        cases = case_ids(*marker.args, **marker.kwargs)
    except InputError as error:
        raise pytest.fail.Exception(f"{_MARKER}: {error}", pytrace=False) from None
    metafunc.parametrize("case", cases)


@pytest.fixture(scope="session")
def clverify_device(pytestconfig: pytest.Config) -> str:
    """The id of the OpenCL device. Without one, a test is an error, and never a skip."""
    from .api import InputError, NotEstablishedError
    from .workers.discovery import find_device

    try:
        return find_device(pytestconfig.getoption("clverify_device")).id
    except (InputError, NotEstablishedError) as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


@pytest.fixture(scope="session")
def clverify_queue(clverify_device: str) -> "CommandQueue":
    """A pyopencl queue on that device, in the tests' own process."""
    from .api import open_queue

    return open_queue(clverify_device)
