"""The public Python API. Everything else in the package may change."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path

from numpy.typing import ArrayLike

from ..reference.arithmetic import Arithmetic
from ..reference.errors import InputError
from ..reference.op import Op
from ..reference.patterns import Arrays
from . import sweep as _sweeping
from .cases import parse_case
from .devices import discover, find_device
from .judging import Judgement, judgement, pattern_inputs
from .npz import as_tensors
from .rows import Row, Status
from .runs.reading import read_run
from .settings import MAX_SEED, Settings
from .sources import Overrides, gather
from .summary import NotEstablishedError

__all__ = [
    "InputError",
    "Judgement",
    "NotEstablishedError",
    "Row",
    "Status",
    "case_ids",
    "device_ids",
    "inputs",
    "judge",
    "read_rows",
    "sweep",
]


def _cases(sources: Sequence[str | PathLike[str]]) -> list[Op]:
    named = [source if isinstance(source, str) else Path(source) for source in sources]
    return gather(named or ["smoke"], Overrides()).cases


def _require_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or not 0 <= seed <= MAX_SEED:
        raise InputError(f"seed={seed!r} is not valid; use an integer from 0 to {MAX_SEED}")


def _declaring(case: str, arithmetic: str | Iterable[str]) -> Op:
    if not isinstance(case, str):
        raise InputError("the first argument must be a case, such as 'softmax:input=8x1000'")
    return parse_case(case).declaring(Arithmetic.parse(arithmetic))


def case_ids(*sources: str | PathLike[str]) -> list[str]:
    """The canonical id of each distinct case in the case patterns, suites and suite files.

    >>> case_ids("softmax:dtype=f32,f16:input=8x1000")
    ['softmax:input=8x1000', 'softmax:input=8x1000:dtype=f16']
    """
    return [case.id for case in _cases(sources)]


def device_ids() -> list[str]:
    """The short id of every OpenCL device."""
    return [device.id for device in discover().devices]


def sweep(*sources: str | PathLike[str], device: str | None = None, seed: int = 0) -> list[Row]:
    """Check and time every eligible kernel on each case, and return the rows in case order.

    Sources and `device` are those of `clverify sweep`. A wrong kernel is a row, not an exception.
    """
    _require_seed(seed)
    cases = _cases(sources)
    with closing(_sweeping.sweep(cases, find_device(device), Settings(seed=seed))) as run:
        by_position = {result.position: result.rows for result in run}
    return [row for position in sorted(by_position) for row in by_position[position]]


def inputs(
    case: str, *, seed: int = 0, arithmetic: str | Iterable[str] = ()
) -> Iterator[tuple[str, Arrays]]:
    """Each data pattern's name, with its input arrays by name and in logical order.

    >>> dict(inputs("softmax:input=2x5"))["normal"]["input"].shape
    (2, 5)
    """
    _require_seed(seed)
    return pattern_inputs(_declaring(case, arithmetic), seed)


def judge(
    case: str,
    inputs: Mapping[str, ArrayLike],
    outputs: Mapping[str, ArrayLike],
    *,
    arithmetic: str | Iterable[str] = (),
) -> Judgement:
    """The verdict on any implementation's outputs. Arrays are rounded to the case's types.

    >>> print(judge("softmax:input=1x2", {"input": [[7, 7]]}, {"output": [[0.5, 0.4]]}).message)
    output is wrong at 1 of 2 elements
      at b=0 f=1: got 0.400000006, expected 0.5, bound 7.15e-07 (allowed 0.499999285 to 0.500000715)
    """
    op = _declaring(case, arithmetic)
    for name, arrays in (("inputs", inputs), ("outputs", outputs)):
        if not isinstance(arrays, Mapping):
            raise InputError(f"{name} must map names to arrays, as in {{'{name[:-1]}': array}}")
    given, notes = as_tensors(inputs, op.input_tensors, "inputs", op.output_tensors)
    computed, _ = as_tensors(outputs, op.output_tensors, "outputs", results=True)
    result = judgement(op, given, computed)
    if result.status is not Status.FAIL:
        return result
    return replace(result, message="\n".join([result.message, *(f"note: {n}" for n in notes)]))


def read_rows(run_file: str | PathLike[str]) -> list[Row]:
    """The rows that `clverify sweep --out` stored."""
    return read_run(Path(run_file)).rows
