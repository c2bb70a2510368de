"""Inside a worker: runs one plan on one pattern, and finds the faults that need no reference."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ....device.runtime.opencl.execution import Finished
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


@dataclass
class Observed:
    # In logical order: those of the first run, and of any other that must be judged on its own.
    outputs: list[Arrays] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    flaky: bool = False
    # How the outputs change with the poison, if they do.
    dependence: str | None = None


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
            elif not seen.flaky and (difference := self._difference(seen.outputs[0], outputs)):
                if Arithmetic.UNORDERED in self.op.arithmetic:
                    seen.outputs.append(outputs)
                else:
                    seen.flaky = True
                    seen.faults.append(f"two runs on the same data differ: {difference}")

    def _compare_poisons(self, seen: Observed, first_poison: int, poison: int) -> None:
        if Arithmetic.UNORDERED in self.op.arithmetic:
            self._compare(seen, poison, 1)
            return
        other = Observed(faults=seen.faults)
        self._compare(other, poison, 1)
        if not (difference := self._difference(seen.outputs[0], other.outputs[0])):
            return
        self._compare(other, poison, _CONFIRMING_RUNS)
        if not other.flaky:
            self._compare(seen, first_poison, _CONFIRMING_RUNS)
        seen.flaky |= other.flaky
        if not seen.flaky:
            seen.dependence = difference

    def _outputs(self, poison: int, count: int, faults: list[str]) -> Iterator[Arrays]:
        for stored, accesses in self.finished(poison, count):
            stray = [*_padding_faults(self.op, stored, poison), *accesses]
            faults += stray
            yield {name: unpack(values, self.op.tensors[name]) for name, values in stored.items()}
            if stray:
                return  # the next run would not start from the same state

    def _difference(self, first: Arrays, second: Arrays) -> str | None:
        for name in first:
            tensor = self.op.tensors[name]
            if (
                tensor.size <= _COMPARED_ELEMENTS
                and first[name].tobytes() == second[name].tobytes()
            ):
                continue
            changed, example = Mismatches(tensor), ""
            for region in blocks(tensor.shape, _COMPARED_ELEMENTS):
                differs = _bits(first[name][region]) != _bits(second[name][region])
                if differs.any():
                    index = tuple(changed.add(region, differs)[0].tolist())
                    example = example or (
                        f"at {changed.coordinates(index)}: "
                        f"{number_text(first[name][index])}, then {number_text(second[name][index])}"
                    )
            if changed.count:
                extent = f"{name} changes at {changed.count} of {tensor.size} elements"
                return f"{', '.join([extent, *changed.clusters()])}\n  {example}"
        return None


def _bits(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def _padding_faults(op: Op, stored: Arrays, poison: int) -> Iterator[str]:
    for name in stored:
        if (tensor := op.tensors[name]).stored_size == tensor.size:
            continue
        bits = _bits(stored[name])
        fill = np.full(bits.itemsize, poison, np.uint8).view(bits.dtype)[0]
        if written := sum(np.count_nonzero(slab != fill) for slab in padding_slabs(bits, tensor)):
            yield f"wrote to {written} of the padding elements around {name}"
        if left := sum(map(np.count_nonzero, alignment_slabs(stored[name], tensor))):
            yield f"{left} of the slots that fill out the blocks of {name} do not hold zero"
