"""An experiment: a plan, its data, and what it may compute.

It needs no op and no reference, so a worker and a C program can judge it in the same way.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ...device.plan import Plan
from ...device.runtime.faults import Fault, FaultKind, Location
from ...reference.data.patterns import Arrays
from ...reference.tensors.dtypes import DType, holds_floats
from ...reference.tensors.tensor import Array
from .elements import number_text

# Flags of an allowed element. For an integer, NaN stands for zero.
MAY_BE_NAN, KEEPS_SIGN = 1, 2
# A launch that checks the timer grows until it is long enough, or has this many items.
MOST_BUSY_ITEMS = 1 << 30
_WRONG_ELEMENTS_SHOWN = 3


@dataclass(frozen=True)
class Allowed:
    """For each element of a buffer, in memory order. The ends have the buffer's type."""

    low: Array
    high: Array
    flags: Array

    @classmethod
    def exactly(cls, values: Array) -> Self:
        """The sign of a zero counts, and the bits of a NaN do not."""
        flat = values.ravel()
        return cls(flat, flat, np.where(np.isnan(flat), MAY_BE_NAN, KEEPS_SIGN).astype(np.uint8))

    @classmethod
    def anything(cls, dtype: DType) -> Self:
        """For one element."""
        low, high = (-np.inf, np.inf) if dtype.is_float else dtype.limits
        ends = np.array([[low], [high]], dtype.numpy)
        return cls(ends[0], ends[1], np.array([MAY_BE_NAN], np.uint8))

    def admits(self, got: Array) -> Array:
        if got.dtype == np.bool_:  # a byte that was never written would count as true
            ends = (self.low.view(np.uint8), self.high.view(np.uint8))
            return Allowed(*ends, self.flags).admits(got.view(np.uint8))
        inside = (self.low <= got) & (got <= self.high)
        inside &= (self.flags & KEEPS_SIGN == 0) | (np.signbit(got) == np.signbit(self.low))
        is_nan = np.isnan(got) if holds_floats(got) else got == 0
        return np.asarray(inside | (is_nan & (self.flags & MAY_BE_NAN != 0)))

    def part(self, span: slice) -> "Allowed":
        return Allowed(self.low[span], self.high[span], self.flags[span])


@dataclass(frozen=True)
class Experiment:
    plan: Plan
    # Packed. An output that is among them is written in place.
    inputs: Arrays
    # By output: its values, or the name of another output that it must equal.
    allowed: Mapping[str, Allowed | str]
    # The byte in outputs, scratch and guard zones before each round.
    fill: int = 0xFF
    # Touching all of a very large one takes a CPU many seconds.
    fills_scratch: bool = True
    rounds: int = 1
    # Whether every round must give the same bits.
    steady: bool = True
    # It is only run between guard pages, where the device allows that, to find stray reads.
    fenced: bool = False
    # The extensions without which it cannot run.
    needs: tuple[str, ...] = ()
    # Whether its allowed values hold only on a device that claims CL_FP_DENORM.
    needs_denormals: bool = False
    # Each work-group of its one launch has its own share of every buffer.
    separable: bool = False
    # Whether the profiling timer is held against the clock.
    checks_timer: bool = False
    # By the name of a device query, the least that the device may answer.
    claims: Mapping[str, int] = field(default_factory=dict)

    def mismatches(self, outputs: Arrays) -> Iterator[tuple[str, Allowed, Array]]:
        for name, rule in self.allowed.items():
            allowed = Allowed.exactly(outputs[rule]) if isinstance(rule, str) else rule
            with np.errstate(invalid="ignore"):
                indices = np.flatnonzero(~allowed.admits(outputs[name]))
            if len(indices):
                yield name, allowed, indices

    def wrong_values(self, outputs: Arrays) -> Iterator[Fault]:
        for name, allowed, indices in self.mismatches(outputs):
            got, shown = outputs[name], indices[:_WRONG_ELEMENTS_SHOWN].tolist()
            lines = [f"{name} is wrong at {len(indices)} of {got.size} elements"]
            for at in shown:
                ends = " to ".join(
                    dict.fromkeys(map(number_text, (allowed.low[at], allowed.high[at])))
                )
                given = "".join(
                    f", {source}={number_text(values[at * values.size // got.size])}"
                    for source, values in self.inputs.items()
                    if self.separable
                )
                lines.append(f"  at {at}{given}: got {number_text(got[at])}, expected {ends}")
            locations = tuple(Location(name, (at,)) for at in shown)
            yield Fault(FaultKind.WRONG_VALUES, "\n".join(lines), locations)

    def narrowed(self, outputs: Arrays) -> "Experiment":
        """If it is separable, the first work-group alone that was wrong in these outputs."""
        if not self.separable or not (wrong := next(self.mismatches(outputs), None)):
            return self
        (launch,), (name, _, indices) = self.plan.launches, wrong
        groups = launch.global_size[0] // launch.local_size[0]
        group = int(indices[0]) * groups // outputs[name].size
        sizes = {buffer.name: buffer.tensor.size // groups for buffer in self.plan.buffers}
        spans = {name: slice(group * size, (group + 1) * size) for name, size in sizes.items()}
        buffers = tuple(
            replace(buffer, tensor=replace(buffer.tensor, shape=(sizes[buffer.name],)))
            for buffer in self.plan.buffers
        )
        launches = (replace(launch, global_size=launch.local_size),)
        return replace(
            self,
            plan=replace(self.plan, buffers=buffers, launches=launches),
            inputs={name: values[spans[name]] for name, values in self.inputs.items()},
            allowed={
                name: rule if isinstance(rule, str) else rule.part(spans[name])
                for name, rule in self.allowed.items()
            },
        )


def difference(first: Arrays, second: Arrays) -> str | None:
    """Where two runs' outputs have other bits, if they do."""
    for name, values in first.items():
        bits = f"u{values.itemsize}"
        if len(changed := np.flatnonzero(values.view(bits) != second[name].view(bits))):
            extent = f"{len(changed)} of {values.size} {'bytes' if bits == 'u1' else 'elements'}"
            return f"{name} changes at {extent}, the first at offset {changed[0]}"
    return None


def unsteadiness(where: str) -> Fault:
    return Fault(FaultKind.UNSTEADY, f"two runs on the same data differ: {where}")
