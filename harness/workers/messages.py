"""What the parent and a worker say to each other."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...device.plan import Plan
from ...device.runtime.executor import BuiltLimit
from ...device.runtime.faults import Fault, Stage
from ...device.runtime.timing import Cache, Timer
from ...reference.bounds.arithmetic import Arithmetic
from ...reference.data.patterns import Arrays
from ...reference.op import Op
from ..results.diagnosis import Diagnosis
from ..results.statuses import Status
from ..verdict.by_pattern import PatternVerdicts
from ..verdict.experiment import Experiment
from ..verdict.holding import Holding

# The name under which the user's own inputs stand among the patterns.
GIVEN_INPUTS = "given"
# Outputs, scratch and padding are filled with a byte that makes NaN, or a huge number. There are
# two, because either can be the right answer, or be lost in a comparison.
POISONS = (0xFF, 0x7B)


@dataclass(frozen=True)
class DescribeMachine:
    """For a remote driver. Answered with a Machine, which has the drivers at that path."""


@dataclass(frozen=True)
class ListDevices:
    """Answered with a Listing."""


@dataclass(frozen=True)
class OpenDevice:
    """Answered with the machine's boot, if it is remote."""

    index: int
    driver_stamp: str
    uses_batches: bool
    # The plugins whose ops jobs may bring.
    plugins: tuple[Path, ...] = ()


@dataclass(frozen=True)
class BuildTogether:
    """Plans that jobs are about to bring. Answered with None."""

    plans: tuple[Plan, ...]


@dataclass(frozen=True)
class Job:
    """Plans to check on one case. Answered with an Outcome for each."""

    op: Op
    plans: tuple[Plan, ...]
    patterns: tuple[str, ...]
    seed: int
    given_inputs: Arrays | None = None
    keep_arrays: bool = False
    # The plans are timed this many times each, in turns.
    timing_rounds: int = 1
    # Each pattern runs with each poison, and the last one this many times more.
    repeats: int = 0
    # For a slow device: of the patterns, only the first informative one runs, with one poison.
    once: bool = False
    # If not, the first pattern runs once on zeroed memory, and only its outputs come back.
    # If it is timed, that is once, by the clock.
    judged: bool = True
    # Each plan's own case, where some differ from `op` in layouts or padding.
    laid_out: tuple[Op, ...] = ()
    # No program comes from a batch.
    built_alone: bool = False
    # A plan that fails is tried again in a fresh worker, to tell whether it always does.
    retried: bool = False
    # A failure is believed at once, and the worker is used again after it.
    spares_worker: bool = False
    timer: Timer = Timer.DEVICE
    # The kernels that also run between guard pages, where the device allows it.
    fenced: Collection[str] = ()
    # Whether a plan that turns out to be slow gets fewer patterns and no repeats.
    is_hurried: bool = False
    # The declarations that smaller cases needed.
    likely: Arithmetic = Arithmetic.STANDARD
    # The patterns that advice must hold on, whether or not they are among `patterns`.
    advised_for: tuple[str, ...] = ()
    # Of the plans that store tensors in their own way.
    holdings: Mapping[Plan, Holding] = field(default_factory=dict)

    def op_of(self, plan: int) -> Op:
        return self.laid_out[plan] if self.laid_out else self.op

    def plans_by_op(self) -> dict[Op, list[int]]:
        indices: dict[Op, list[int]] = {}
        for index in range(len(self.plans)):
            indices.setdefault(self.op_of(index), []).append(index)
        return indices

    def only(self, indices: Iterable[int]) -> "Job":
        kept = list(indices)
        plans = tuple(self.plans[index] for index in kept)
        return replace(self, plans=plans, laid_out=tuple(map(self.op_of, kept)))


@dataclass
class Outcome(PatternVerdicts):
    samples_us: tuple[float, ...] = ()
    # With `keep_arrays`: the inputs and outputs of the first failing pattern, else of the last.
    arrays: Arrays | None = None
    exceeded_limit: BuiltLimit | None = None
    from_batch: bool = False
    # It ran between guard pages.
    was_fenced: bool = False


@dataclass(frozen=True)
class Perform:
    """Answered with Performed."""

    experiment: Experiment
    # Whether a binary from the cache will do.
    cached: bool = False


@dataclass
class Performed:
    build_log: str = ""
    # Why the build failed, if it did.
    refusal: Fault | None = None
    exceeded_limit: BuiltLimit | None = None
    # Of the first round that was wrong, else of the first.
    outputs: Arrays = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    flaky: bool = False
    # If the timer was checked, the quickest round by the clock.
    shortest_us: float = 0
    was_fenced: bool = False

    @property
    def diagnosis(self) -> Diagnosis:
        if self.refusal:
            return Diagnosis(Status.ERROR, (self.refusal,), Stage.BUILD)
        if self.exceeded_limit:
            return Diagnosis.remarking(Status.SKIPPED, self.exceeded_limit.text)
        if not self.faults:
            return Diagnosis(Status.PASS)
        return Diagnosis(Status.FLAKY if self.flaky else Status.FAIL, tuple(self.faults), Stage.RUN)


def diagnosis_of(performed: Performed | Diagnosis) -> Diagnosis:
    return performed if isinstance(performed, Diagnosis) else performed.diagnosis


@dataclass(frozen=True)
class Compute:
    """Answered with the function's result, which has no use for the device."""

    function: Callable[[], object]


@dataclass(frozen=True)
class CheckTimer:
    """Answered with why the device's timer cannot be trusted, or with None."""

    # Whether no other worker may use the device meanwhile.
    alone: bool


@dataclass(frozen=True)
class Calibrate:
    """Answered with a Calibration. The timer has been checked."""

    timer: Timer


@dataclass(frozen=True)
class Yardstick:
    """Answered with the microseconds of a fixed job on the host."""


@dataclass(frozen=True)
class Gauge:
    """Answered with the operations of a launch that keeps the device busy, and its best time."""

    timer: Timer
    # Those of the first answer, so that the launch is the same again.
    operations: int | None = None
    # A time this short ends the search for a better one.
    enough_us: float = 0
    # Before it, no worker uses the device for this long.
    rest_seconds: float = 0


@dataclass(frozen=True)
class Measure:
    """Plans of one case, to be timed in turns. Answered with Measured."""

    op: Op
    plans: tuple[Plan, ...]
    seed: int
    order_seed: int
    timer: Timer
    cache: Cache
    # Multiplies the time that unsteady samples are given.
    patience: int
    # Of the first plan. The others have the same buffers.
    holding: Holding = field(default_factory=Holding)
    # The first plan alone is timed, and only as long as a sweep times one.
    is_brief: bool = False


@dataclass(frozen=True)
class Measured:
    samples_us: list[tuple[float, ...]]
    # Of the first plan.
    build_ms: float


@dataclass(frozen=True)
class Announcement:
    """What a job is about to do. The worker waits for the parent's leave to go on."""

    stage: Stage
    plan: int | None = None
    # What a crash would show, if that is known.
    suspected: Fault | None = None


@dataclass(frozen=True)
class Raised:
    """A request ended in an exception."""

    fault: Fault
    # The traceback, if it was a bug in clverify.
    bug: str = ""
