from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ...device.registry import KERNELS
from ...reference.errors import InputError, choose
from ...reference.op import Op
from ...reference.tensor import shape_text
from ..cases import alternatives, parse_case
from ..devices import find_device
from ..npz import read_tensors, write_tensors
from ..reports import aligned
from ..rows import Row, Status
from ..summary import Summary, counted, duration, explanation
from ..sweep import GivenInputs, Settings, sweep
from ..workers.messages import Outcome
from .options import (
    CaseArgument,
    DeviceOption,
    MemoryOption,
    SeedOption,
    TimeoutOption,
    conclude,
    memory_bytes,
    note,
    require_writable,
)


def run_command(
    case: CaseArgument,
    kernel: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run this kernel, not the selected one.")
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(metavar="NAME,...", help="Run only these data patterns.")
    ] = None,
    inputs: Annotated[
        Path | None, typer.Option(metavar="IN.npz", help="Run on these tensors, not the patterns.")
    ] = None,
    outputs: Annotated[
        Path | None,
        typer.Option(
            metavar="OUT.npz", help="Save the outputs, and any inputs that were generated."
        ),
    ] = None,
    device: DeviceOption = None,
    seed: SeedOption = 0,
    timeout: TimeoutOption = None,
    memory: MemoryOption = None,
) -> None:
    """Check and time one kernel on one case, in detail."""
    op = parse_case(case)
    if pattern is not None and inputs:
        raise InputError("--pattern and --inputs both give the data; use one of them")
    if outputs:
        require_writable(outputs, "--outputs", reading=[inputs] if inputs else [])
    known_kernels = [each.name for each in KERNELS if each.op is type(op)]
    known_patterns = [each.name for each in op.patterns()]
    patterns = () if pattern is None else alternatives("--pattern", pattern)
    settings = Settings(
        seed=seed,
        timeout=timeout,
        memory=memory_bytes(memory),
        kernels=[]
        if kernel is None
        else [choose(kernel.lower(), known_kernels, f"{op.name} kernel")],
        selected_only=kernel is None,
        patterns=[choose(name, known_patterns, f"{op.name} pattern") for name in patterns],
        given=_given(inputs, op) if inputs else None,
        keep_arrays=outputs is not None,
    )
    target = find_device(device)
    (result,) = sweep([op], target, settings)
    summary = Summary()
    for row in result.rows:
        summary.add(row)
        outcome = result.outcomes.get(row.kernel or "", Outcome())
        print(f"{op.id}\non {target}", *_details(op, row, outcome), sep="\n")
        if outputs and outcome.arrays:
            names = op.output_tensors if inputs else outcome.arrays
            write_tensors(outputs, {name: outcome.arrays[name] for name in names})
        elif outputs:
            note(f"{outputs} was not written, because the kernel gave no outputs")
    conclude(summary, kernels=settings.kernels)


def _given(path: Path, op: Op) -> GivenInputs:
    arrays, notes = read_tensors(path, op.input_tensors)
    for text in notes:
        note(text)
    return GivenInputs(path, arrays)


def _details(op: Op, row: Row, outcome: Outcome) -> Iterator[str]:
    tensors = [
        (name, shape_text(tensor.shape), tensor.dtype, tensor.layout)
        for name, tensor in (op.input_tensors | op.output_tensors).items()
    ]
    yield from ("", *aligned([("tensor", "shape", "dtype", "layout"), *tensors]), "")
    if outcome.verdicts:
        table = [("pattern", "result", "error/bound")]
        for name, verdict in outcome.verdicts.items():
            unfailed = "pass" if verdict.informative else "not informative"
            table.append(
                (name, "FAIL" if verdict.failure else unfailed, f"{verdict.error_ratio:.2g}")
            )
        yield from (*aligned(table, right=(2,)), "")
    if row.time_us:
        rates = [f"{op.flops / row.time_us / 1e3:,.1f} GFLOP/s"] * (op.flops > 0)
        rates.append(f"{op.bytes_moved / row.time_us / 1e3:,.1f} GB/s")
        samples = counted(len(row.samples_us), "sample")
        yield f"{duration(row.time_us)} (median of {samples}), {', '.join(rates)}"
    if row.status is Status.PASS:
        yield f"pass: {row.kernel}" + f" ({row.message})" * bool(row.message)
    else:
        yield explanation(row)
