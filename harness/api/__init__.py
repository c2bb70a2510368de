"""The public Python API. Everything else in the package may change."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from ...device.arguments import Image, LocalMemory, Sampler, SubBuffer
from ...device.capabilities import Capabilities
from ...device.codegen.formats import with_decoder
from ...device.codegen.placement import view_of
from ...device.codegen.sizes import ceil_div, one_item_each, round_up
from ...device.kernel import Constants, Dispatch, Kernel, Priority, Step, TunableKernel
from ...device.key import ANY_FORMAT, Feature, Key, TensorKey
from ...device.select.selector import Selector
from ...device.storage import InPlace, Repacked, View
from ...reference.bounds.arithmetic import Arithmetic
from ...reference.bounds.interval import Expected, Interval
from ...reference.data.patterns import Arrays, Pattern
from ...reference.errors import InputError
from ...reference.keys import Count, Flag, Real, Word, key
from ...reference.op import Op
from ...reference.ops.activation_layer import ActivationLayer
from ...reference.ops.attention import Attention
from ...reference.ops.batch_norm import BatchNorm
from ...reference.ops.batch_norm_grad import BatchNormGrad
from ...reference.ops.concatenation import Concatenation
from ...reference.ops.convolution import Convolution
from ...reference.ops.deconvolution import Deconvolution
from ...reference.ops.dequantise import Dequantise
from ...reference.ops.dynamic_quantise import DynamicQuantise
from ...reference.ops.eltwise import Eltwise
from ...reference.ops.experts import Experts
from ...reference.ops.fully_connected import FullyConnected
from ...reference.ops.fully_connected_grad_input import FullyConnectedGradInput
from ...reference.ops.fully_connected_grad_weights import FullyConnectedGradWeights
from ...reference.ops.gather import Gather
from ...reference.ops.gemm import Gemm
from ...reference.ops.glu import Glu
from ...reference.ops.lrn import Lrn
from ...reference.ops.mvn import Mvn
from ...reference.ops.permute import Permute
from ...reference.ops.pooling import Pooling
from ...reference.ops.quantise import Quantise
from ...reference.ops.reduce import Reduce
from ...reference.ops.reorder import Reorder
from ...reference.ops.resize import Resize
from ...reference.ops.rms_norm import RmsNorm
from ...reference.ops.rope import Rope
from ...reference.ops.slice import Slice
from ...reference.ops.softmax import Softmax
from ...reference.tensors.blocks import blocks
from ...reference.tensors.dtypes import DType
from ...reference.tensors.formats.format import BlockFormat, Codes, unpacked
from ...reference.tensors.tensor import Tensor
from ..cases import language as _cases_module
from ..cases.language import CasePattern
from ..cases.sources import gather
from ..common.errors import NotEstablishedError
from ..common.npz import as_tensors
from ..engine.request import Request
from ..engine.settings import MOST_JOBS, Settings
from ..functions.checking import FunctionCheck
from ..functions.exploration import Exploration, Explorer
from ..functions.signature import Signature, is_open
from ..gate.expectations import Expectations
from ..plugins.loaded import add_plugin, current_registry
from ..results.rows import Row
from ..results.run_files.reading import read_run
from ..results.statuses import Severity, Status
from ..results.tuning_file import TuningFile
from ..verdict.judging import Judgement, judgement, pattern_inputs
from ..workers.discovery import discover, find_device
from .running import Selection, outputs_of, ranking
from .sweeping import (
    kernel_list,
    overrides_of,
    require_budget,
    require_seed,
    source_list,
    swept_rows,
)

if TYPE_CHECKING:
    from pyopencl import CommandQueue

    from .operation import Operation as Operation

# fmt: off
__all__ = [  # noqa: RUF022 (by purpose)
    # Sweeping and judging
    "Exploration", "InputError", "Judgement", "NotEstablishedError", "Row", "Severity", "Status",
    "assert_correct", "case_ids", "device_ids", "explore", "inputs", "judge", "load_plugin",
    "parse_case", "read_rows", "sweep",
    # Running an op
    "Selection", "build", "open_queue", "run", "select",
    # Writing a kernel
    "Arithmetic", "Capabilities", "Constants", "DType", "Dispatch", "Feature", "Kernel", "Key",
    "LocalMemory", "Priority", "Step", "Tensor", "TensorKey", "TunableKernel", "ceil_div",
    "one_item_each", "round_up",
    # Its arguments, and how it holds its tensors
    "Image", "InPlace", "Repacked", "Sampler", "SubBuffer", "View", "view_of",
    # Writing an op
    "Arrays", "Count", "Expected", "Flag", "Interval", "Op", "Pattern", "Real", "Word", "blocks",
    "key",
    # Weight formats
    "ANY_FORMAT", "BlockFormat", "Codes", "unpacked", "with_decoder",
    # The built-in ops
    "ActivationLayer", "Attention", "BatchNorm", "BatchNormGrad", "Concatenation", "Convolution",
    "Deconvolution", "Dequantise", "DynamicQuantise", "Eltwise", "Experts", "FullyConnected",
    "FullyConnectedGradInput", "FullyConnectedGradWeights", "Gather", "Gemm", "Glu", "Lrn", "Mvn",
    "Permute", "Pooling", "Quantise", "Reduce", "Reorder", "Resize", "RmsNorm", "Rope", "Slice",
    "Softmax",
]
# fmt: on


def __getattr__(name: str) -> object:
    if name != "Operation":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .operation import Operation  # which loads OpenCL

    return Operation


def _declaring(case: str, arithmetic: str | Iterable[str]) -> Op:
    return parse_case(case).declaring(Arithmetic.parse(arithmetic))


def _pattern(case: str) -> CasePattern:
    if not isinstance(case, str):
        raise InputError("the first argument must be a case, such as 'softmax:input=8x1000'")
    return CasePattern.parse(case, current_registry())


def _require_named(name: str, arrays: object) -> None:
    if not isinstance(arrays, Mapping):
        raise InputError(f"{name} must map names to arrays, as in {{'{name[:-1]}': array}}")


def load_plugin(file: str | PathLike[str]) -> list[str]:
    """Add a `.py` file's kernels, ops and formats to every later call. Gives the kernels' names."""
    return [kernel.name for kernel in add_plugin(Path(file)).kernels]


def parse_case(case: str) -> Op:
    """The case with each key as an attribute.

    >>> parse_case("pooling:input=1x8x6x6:window=2:stride=2").output_shape
    (1, 8, 3, 3)
    """
    _pattern(case)
    return _cases_module.parse_case(case, current_registry())


def case_ids(
    *sources: str | PathLike[str],
    dtype: str | None = None,
    batch: int | None = None,
    dims: Mapping[str, int] | None = None,
) -> list[str]:
    """The canonical id of each distinct case in the sources, which are those of `clverify sweep`.

    >>> case_ids("softmax:dtype=f32,f16:input=8x1000")
    ['softmax:input=8x1000', 'softmax:input=8x1000:dtype=f16']
    """
    return [
        case.id
        for case in gather(
            source_list(sources), overrides_of(dtype, batch, dims), current_registry()
        ).cases
    ]


def device_ids() -> list[str]:
    """The short id of every OpenCL device."""
    return [device.id for device in discover().devices]


def sweep(
    *sources: str | PathLike[str],
    device: str | None = None,
    seed: int = 0,
    dtype: str | None = None,
    batch: int | None = None,
    dims: Mapping[str, int] | None = None,
    kernels: str | Iterable[str] = (),
    selected_only: bool = False,
    force: str | Iterable[str] = (),
    deny: str | Iterable[str] = (),
    tuning: str | PathLike[str] | None = None,
    expect: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    jobs: int | None = None,
    arithmetic: str | Iterable[str] = (),
    budget: float | None = None,
) -> list[Row]:
    """Check and time every eligible kernel on each case, and return the rows in case order.

    The arguments are those of `clverify sweep`. A wrong kernel is a row, not an exception. If a
    case or one of `kernels` did not run, this raises NotEstablishedError.
    """
    require_seed(seed)
    require_budget(budget)
    if jobs is not None and (not isinstance(jobs, int) or not 1 <= jobs <= MOST_JOBS):
        raise InputError(f"jobs={jobs!r} is not valid; use an integer from 1 to {MOST_JOBS}")
    registry = current_registry()
    settings = Settings(
        seed=seed,
        jobs=jobs,
        kernels=kernel_list("kernels", kernels, source_list(sources)),
        selected_only=selected_only,
        selector=Selector(
            registry=registry,
            force=kernel_list("force", force),
            deny=kernel_list("deny", deny),
            arithmetic=Arithmetic.parse(arithmetic),
        ),
        tuning=None if tuning is None else TuningFile(Path(tuning)),
    )
    request = Request(
        settings=settings,
        sources=source_list(sources),
        overrides=overrides_of(dtype, batch, dims),
        devices=[device] if device else (),
        known=None if expect is None else Expectations.read(Path(expect), registry),
        out=None if out is None else Path(out),
        budget=budget,
        overwrite=overwrite,
        resume=resume,
        reading=[None if expect is None else Path(expect)],
    )
    return swept_rows(replace(request, sources=()) if request.goes_on and not sources else request)


def inputs(
    case: str, *, seed: int = 0, arithmetic: str | Iterable[str] = ()
) -> Iterator[tuple[str, Arrays]]:
    """Each data pattern's name, with its input arrays by name and in logical order.

    >>> dict(inputs("softmax:input=2x5"))["normal"]["input"].shape
    (2, 5)
    """
    require_seed(seed)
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
    _require_named("inputs", inputs)
    _require_named("outputs", outputs)
    given, notes = as_tensors(inputs, op.input_tensors, "inputs", op.output_tensors)
    computed, _ = as_tensors(outputs, op.output_tensors, "outputs", results=True)
    result = judgement(op, given, computed)
    if result.status is not Status.FAIL:
        return result
    return replace(result, message="\n".join([result.message, *(f"note: {n}" for n in notes)]))


def explore(
    pattern: str,
    implementation: Callable[..., Any],
    *,
    accepts: Callable[[Any], object] | None = None,
    convert: Callable[[Any], Any] | None = None,
    seed: int = 0,
    arithmetic: str | Iterable[str] = (),
    budget: float | None = None,
) -> Exploration:
    """Find cases for a function, judge it on each, and shrink its failures.

    `pattern` is an op, with any keys that are fixed. A key varies if the function has a parameter
    of its name, or one named `op`. `convert` makes the function's own arrays from NumPy's.

    >>> from numpy import fmax
    >>> found = explore("eltwise:mode=max", lambda a, b: fmax(a, b), budget=3)
    >>> print(found.severity, found.passes_with)
    extreme ('finite_only',)
    """
    require_seed(seed)
    require_budget(budget)
    declared = Arithmetic.parse(arithmetic)
    signature = Signature(_pattern(pattern), implementation, accepts)
    check = FunctionCheck(signature.call, seed, convert, exploring=True)
    name = getattr(implementation, "__name__", "<lambda>").replace("<lambda>", "the function")
    return Explorer(signature, check, declared).explored(name, budget)


def assert_correct(
    case: str,
    implementation: Callable[..., Any],
    *,
    seed: int = 0,
    arithmetic: str | Iterable[str] = (),
    accepts: Callable[[Any], object] | None = None,
    convert: Callable[[Any], Any] | None = None,
    budget: float | None = None,
) -> None:
    """Raise AssertionError unless it passes the case as a kernel would, on every pattern.

    It gets each input as a keyword argument, and returns the output, or all the outputs by name.
    A case that leaves sizes open, such as "softmax", is explored as by `explore`.

    >>> assert_correct("eltwise:input=2x8+1x8:mode=sub", lambda input, input_1: input - input_1)
    """
    __tracebackhide__ = True
    require_seed(seed)
    log = logging.getLogger("clverify")
    if is_open(_pattern(case)):
        found = explore(
            case,
            implementation,
            accepts=accepts,
            convert=convert,
            seed=seed,
            arithmetic=arithmetic,
            budget=budget,
        )
        if found.status is not Status.PASS:
            raise AssertionError(str(found))
        log.info(found.reached)
        for text in found.warnings:
            log.warning(text)
        return
    if accepts or budget:
        raise InputError("accepts and budget are for exploring; leave input out, or put * in it")
    op = _declaring(case, arithmetic)
    check = FunctionCheck(lambda _, arrays: implementation(**arrays), seed, convert)
    verdicts, notes = check.verdicts(op)
    diagnosis = verdicts.diagnosis(op).noting(*(f"note: {text}" for text in notes))
    if diagnosis.status is Status.FAIL:
        raise AssertionError(f"{op.id}\n{diagnosis.message}")
    if diagnosis.status is Status.INCONCLUSIVE:
        raise AssertionError(f"{op.id} is inconclusive: {diagnosis.message}")
    if diagnosis.remarks:
        log.warning("%s: %s", op.id, "; ".join(diagnosis.remarks))


def select(case: str, *, device: str | None = None) -> Selection:
    """The kernel that the selector chooses there. Nothing is built."""
    (chosen, _), *_ = ranking(parse_case(case), find_device(device).capabilities, None)
    return Selection(kernel=chosen.kernel, variant=chosen.variant, reason=chosen.reason)


def run(
    case: str,
    inputs: Mapping[str, ArrayLike],
    *,
    device: str | None = None,
    kernel: str | None = None,
) -> Arrays:
    """The outputs of the selected or the named kernel, from a worker. All are in logical order."""
    op = parse_case(case)
    _require_named("inputs", inputs)
    given, _ = as_tensors(inputs, op.input_tensors, "inputs")
    op.check_inputs(given)
    return outputs_of(op, given, find_device(device), kernel)


def open_queue(device: str | None = None) -> "CommandQueue":
    """A pyopencl queue with profiling. This loads the device's driver into the caller's process."""
    from .operation import queue_on

    return queue_on(find_device(device))


def build(case: str, queue: "CommandQueue", *, kernel: str | None = None) -> "Operation":
    """The selected or the named kernel, ready to call on pyopencl arrays of that queue."""
    from .operation import Operation

    return Operation(parse_case(case), queue, kernel)


def read_rows(run_file: str | PathLike[str]) -> list[Row]:
    """The rows that `clverify sweep --out` stored."""
    return read_run(Path(run_file)).rows
