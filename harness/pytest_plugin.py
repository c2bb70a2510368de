"""The pytest plugin. It imports the rest of clverify only for a test that uses it."""

import re
from functools import wraps
from inspect import signature
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pyopencl import CommandQueue

_MARKER, _EXPLORING_MARKER = "clverify_cases", "clverify_explore"
_FROM_THE_CASE = object()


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
    config.addinivalue_line(
        "markers",
        f"{_EXPLORING_MARKER}(pattern, **options): the test function computes that op, and is "
        "explored as by clverify's assert_correct",
    )


def _hold_places(metafunc: pytest.Metafunc, marker: pytest.Mark) -> None:
    """The case's inputs and keys would otherwise be taken for fixtures."""
    from .api import InputError
    from .cases.language import CasePattern
    from .functions.signature import argument_names
    from .plugins.loaded import current_registry

    try:
        known = argument_names(
            CasePattern.parse(" ".join(map(str, marker.args)), current_registry())
        )
    except InputError as error:
        raise pytest.fail.Exception(f"{_EXPLORING_MARKER}: {error}", pytrace=False) from None
    parameters = signature(metafunc.function).parameters
    own = [
        name
        for name in metafunc.fixturenames
        if name in parameters and (name in known or re.fullmatch("input_[0-9]+", name))
    ]
    if own:
        metafunc.parametrize(own, [[_FROM_THE_CASE] * len(own)], ids=["explored"])


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    __tracebackhide__ = True
    if not (marker := pyfuncitem.get_closest_marker(_EXPLORING_MARKER)):
        return None
    from .api import assert_correct

    whole = signature(pyfuncitem.obj)
    given = pyfuncitem.funcargs.items()
    fixtures = {n: v for n, v in given if n in whole.parameters and v is not _FROM_THE_CASE}

    @wraps(pyfuncitem.obj)
    def implementation(**arguments: object) -> object:
        return pyfuncitem.obj(**fixtures, **arguments)

    left = [each for name, each in whole.parameters.items() if name not in fixtures]
    vars(implementation)["__signature__"] = whole.replace(parameters=left)
    assert_correct(marker.args[0], implementation, **marker.kwargs)
    return True


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if exploring := metafunc.definition.get_closest_marker(_EXPLORING_MARKER):
        _hold_places(metafunc, exploring)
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
