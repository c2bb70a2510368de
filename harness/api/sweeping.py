"""From the API's arguments to the engine's request, and from its run to rows."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from os import PathLike
from pathlib import Path

from ...reference.errors import InputError
from ..cases.exploring.design import MOST_BUDGET
from ..cases.overrides import Overrides
from ..common.errors import NotEstablishedError
from ..engine.choosing import named_kernels
from ..engine.engine import started
from ..engine.listener import Listener
from ..engine.request import Request, scheduled
from ..engine.settings import MAX_SEED
from ..engine.sweep import sweep
from ..engine.whole_sweep import drive_sweep
from ..plugins.loaded import current_registry
from ..plugins.loading import plugin_error
from ..results.rows import Row
from ..results.summary import Summary


def require_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or not 0 <= seed <= MAX_SEED:
        raise InputError(f"seed={seed!r} is not valid; use an integer from 0 to {MAX_SEED}")


def require_budget(budget: float | None) -> None:
    if budget is not None and not (isinstance(budget, Real) and 0 < budget <= MOST_BUDGET):
        raise InputError(
            f"budget={budget!r} is not valid; use seconds above 0, up to {MOST_BUDGET}"
        )


def source_list(sources: Sequence[str | PathLike[str]]) -> list[str | Path]:
    return [source if isinstance(source, str) else Path(source) for source in sources] or ["smoke"]


def overrides_of(dtype: str | None, batch: int | None, dims: Mapping[str, int] | None) -> Overrides:
    sizes = (f"{name}={size}" for name, size in (dims or {}).items())
    return Overrides.parse(dtype, None, None if batch is None else str(batch), sizes)


def kernel_list(
    argument: str, names: str | Iterable[str], sources: Iterable[str | Path] = ()
) -> list[str]:
    texts = [names] if isinstance(names, str) else map(str, names)
    return named_kernels(argument, texts, current_registry(), sources)


def swept_rows(request: Request) -> list[Row]:
    listener = Listener()
    for text in request.settings.tuning.warnings if request.settings.tuning else ():
        listener.warn(text)
    try:
        with started(scheduled(request, listener), listener) as engine:
            drive_sweep(engine, sweep)
    except SystemExit as error:
        # A plugin's code runs in the sweep's threads. It must not end the caller's program.
        if blamed := plugin_error(error, request.settings.registry):
            raise blamed from error
        raise
    # Rows that are missing would not show among those that are there.
    if (run := engine.run).is_cut_short:
        raise NotEstablishedError("; ".join(run.doubts()))
    for text in run.reach_warnings():
        listener.warn(text)
    if not run.shard and (idle := Summary(run.rows).never_ran(run.facts.kernels)):
        raise NotEstablishedError(idle)
    return run.rows
