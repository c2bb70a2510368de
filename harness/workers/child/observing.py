"""Inside a worker: runs one plan on one pattern, and finds the faults that need no reference."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ....device.runtime.executor import Finished
from ....device.runtime.faults import Fault, FaultKind, Location
from ....reference.bounds.arithmetic import Arithmetic
from ....reference.data.patterns import Arrays
from ....reference.op import Op
from ....reference.tensors.blocks import blocks
from ....reference.tensors.packing import alignment_slabs, padding_slabs, unpack
from ....reference.tensors.tensor import Array
from ...verdict.elements import number_text
from ...verdict.mismatches import Mismatches

# Runs with each poison that must agree before a difference is blamed on the poison.
_CONFIRMING_RUNS = 3
_COMPARED_ELEMENTS = 1 << 20
_DIFFERENCES = {
    FaultKind.UNSTEADY: "two runs on the same data differ",
    FaultKind.UNINITIALISED_READ: (
        "the result depends on what padding, scratch or outputs held before"
    ),
}


@dataclass
class Observed:
    # In logical order: those of the first run, and of any other that must be judged on its own.
    outputs: list[Arrays] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    flaky: bool = False
    # Those of a run that differed from the first, and should not have.
    differing: list[Arrays] = field(default_factory=list)
    # How the outputs change with the poison, if they do.
    dependence: Fault | None = None


@dataclass(frozen=True)
class Observer:
    op: Op
    # The bytes that poison padding, outputs and scratch.
    poisons: Sequence[int]
    # Given a poison and a count, makes that many runs.
    finished: Callable[[int, int], Iterator[Finished]]

    def observe(self, repeats: int) -> Observed:
        """Run once with each poison, and `repeats` more times with the first."""
        seen = Observed()
        first_poison, *other_poisons = self.poisons
        self._compare(seen, first_poison, 1 + repeats)
        for poison in other_poisons:
            if not seen.flaky:
                self._compare_poisons(seen, first_poison, poison)
        seen.faults = list(dict.fromkeys(seen.faults))
        return seen

    def _compare(self, seen: Observed, poison: int, count: int) -> None:
        """Runs that must each give the first of `seen.outputs`."""
        for outputs in self._outputs(poison, count, seen.faults):
            if not seen.outputs:
                seen.outputs.append(outputs)
            elif not seen.flaky and (
                difference := self._difference(seen.outputs[0], outputs, FaultKind.UNSTEADY)
            ):
                if Arithmetic.UNORDERED in self.op.arithmetic:
                    seen.outputs.append(outputs)
                else:
                    seen.flaky = True
                    seen.differing.append(outputs)
                    seen.faults.append(difference)

    def _compare_poisons(self, seen: Observed, first_poison: int, poison: int) -> None:
        if Arithmetic.UNORDERED in self.op.arithmetic:
            self._compare(seen, poison, 1)
            return
        other = Observed(faults=seen.faults)
        self._compare(other, poison, 1)
        kind = FaultKind.UNINITIALISED_READ
        if not (difference := self._difference(seen.outputs[0], other.outputs[0], kind)):
            return
        self._compare(other, poison, _CONFIRMING_RUNS)
        if not other.flaky:
            self._compare(seen, first_poison, _CONFIRMING_RUNS)
        seen.flaky |= other.flaky
        seen.differing += other.outputs + other.differing if seen.flaky else []
        if not seen.flaky:
            seen.dependence = difference

    def _outputs(self, poison: int, count: int, faults: list[Fault]) -> Iterator[Arrays]:
        for stored, accesses in self.finished(poison, count):
            stray = [*_padding_faults(self.op, stored, poison), *accesses]
            faults += stray
            yield {name: unpack(values, self.op.tensors[name]) for name, values in stored.items()}
            if stray:
                return  # the next run would not start from the same state

    def _difference(self, first: Arrays, second: Arrays, kind: FaultKind) -> Fault | None:
        for name in first:
            tensor, before, after = self.op.tensors[name], first[name], second[name]
            if tensor.size <= _COMPARED_ELEMENTS and before.tobytes() == after.tobytes():
                continue
            changed, example = Mismatches(tensor), None
            for region in blocks(tensor.shape, _COMPARED_ELEMENTS):
                if (differs := _bits(before[region]) != _bits(after[region])).any():
                    index = tuple(changed.add(region, differs)[0].tolist())
                    example = example or index
            if example:
                extent = f"{name} changes at {changed.count} of {tensor.size} elements"
                values = ", then ".join(number_text(each[example]) for each in (before, after))
                text = (
                    f"{_DIFFERENCES[kind]}: {', '.join([extent, *changed.clusters()])}\n"
                    f"  at {changed.coordinates(example)}: {values}"
                )
                return Fault(kind, text, (Location(name, example),))
        return None


def _bits(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def _padding_faults(op: Op, stored: Arrays, poison: int) -> Iterator[Fault]:
    for name in stored:
        if (tensor := op.tensors[name]).stored_size == tensor.size:
            continue
        bits = _bits(stored[name])
        spoilt = partial(Fault, FaultKind.SPOILT_PADDING, locations=(Location(name),))
        fill = np.full(bits.itemsize, poison, np.uint8).view(bits.dtype)[0]
        if written := sum(np.count_nonzero(slab != fill) for slab in padding_slabs(bits, tensor)):
            yield spoilt(f"wrote to {written} of the padding elements around {name}")
        if tensor.has_free_slots:
            continue
        if left := sum(map(np.count_nonzero, alignment_slabs(stored[name], tensor))):
            yield spoilt(f"{left} of the slots that fill out the blocks of {name} do not hold zero")
