from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ....reference.errors import InputError
from ....reference.op import Op
from ....reference.tensors.tensor import shape_text
from ...cases.language import parse_case
from ...common.columns import aligned
from ...common.npz import read_tensors, write_tensors
from ...common.text import counted, duration
from ...engine.checking import Checked
from ...engine.settings import GivenInputs
from ...engine.sweep import sweep_whole
from ...results.rows import Status
from ...results.summary import Summary, declaration, explanation
from ...workers.discovery import find_device
from ..options.common import (
    CaseArgument,
    DeviceOption,
    DriverOption,
    MemoryOption,
    PluginOption,
    RepeatsOption,
    SeedOption,
    TimeoutOption,
    conclude,
    memory_bytes,
    note,
    require_writable,
    warn,
)
from ..options.selection import (
    DenyOption,
    ForceOption,
    InputReorderOption,
    OneKernelOption,
    PatternOption,
    TuningModeOption,
    TuningOption,
    VariantOption,
    WeightsReorderOption,
    narrowed_to,
    open_tuning,
    selector_of,
    warn_if_unused,
)


def run_command(
    case: CaseArgument,
    kernel: OneKernelOption = None,
    variant: VariantOption = None,
    pattern: PatternOption = None,
    inputs: Annotated[
        Path | None, typer.Option(metavar="IN.npz", help="Run on these tensors, not the patterns.")
    ] = None,
    outputs: Annotated[
        Path | None,
        typer.Option(
            metavar="OUT.npz", help="Save the outputs, and any inputs that were generated."
        ),
    ] = None,
    force: ForceOption = None,
    deny: DenyOption = None,
    weights_reorder: WeightsReorderOption = True,
    input_reorder: InputReorderOption = None,
    tuning: TuningOption = None,
    tuning_mode: TuningModeOption = None,
    _plugins: PluginOption = None,
    device: DeviceOption = None,
    driver: DriverOption = None,
    seed: SeedOption = 0,
    repeats: RepeatsOption = None,
    timeout: TimeoutOption = None,
    memory: MemoryOption = None,
) -> None:
    """Check and time one kernel on one case, in detail."""
    op = parse_case(case)
    if pattern is not None and inputs:
        raise InputError("--pattern and --inputs both give the data; use one of them")
    chosen = narrowed_to(op, kernel, variant, pattern)
    if outputs:
        require_writable(outputs, "--outputs", reading=filter(None, (inputs, tuning)))
    tuning_file, tunes_misses = open_tuning(tuning, tuning_mode)
    settings = replace(
        chosen,
        seed=seed,
        repeats=repeats,
        timeout=timeout,
        memory=memory_bytes(memory),
        selected_only=kernel is None,
        given=_given(inputs, op) if inputs else None,
        keep_arrays=outputs is not None,
        selector=selector_of(force, deny, weights_reorder, input_reorder),
        tuning=tuning_file,
        tunes_misses=tunes_misses,
    )
    target = find_device(device, driver)
    results, loss = sweep_whole([op], target, settings)
    if loss and not results:
        raise loss
    (result,) = results
    if loss:
        warn(str(loss))
    summary = Summary()
    for text in result.warnings:
        warn(text)
    warn_if_unused(tuning_file, bool(result.tuned or result.warnings), [target])
    print(f"{op.id}\non {target}", *_tensors(op), sep="\n")
    for check in result.checks:
        summary.add(check.row)
        print(*_details(op, check), sep="\n")
    arrays = next((check.outcome.arrays for check in result.checks if check.outcome.arrays), None)
    if outputs and arrays:
        write_tensors(outputs, {n: arrays[n] for n in (op.output_tensors if inputs else arrays)})
    elif outputs:
        note(f"{outputs} was not written, because the kernel gave no outputs")
    conclude(summary, kernels=settings.kernels)


def _given(path: Path, op: Op) -> GivenInputs:
    arrays, notes = read_tensors(path, op.input_tensors, op.output_tensors)
    for text in notes:
        note(text)
    return GivenInputs(path, arrays)


def _tensors(op: Op) -> Iterator[str]:
    tensors = [
        (name, shape_text(tensor.shape), tensor.dtype, tensor.layout)
        for name, tensor in op.tensors.items()
    ]
    yield from ("", *aligned([("tensor", "shape", "dtype", "layout"), *tensors]), "")


def _details(op: Op, check: Checked) -> Iterator[str]:
    row, outcome = check.row, check.outcome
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
        name = f"{row.kernel} {row.variant}".strip() + declaration(row.arithmetic)
        yield f"pass: {name}" + f" ({row.message})" * bool(row.message)
    else:
        yield explanation(row)
