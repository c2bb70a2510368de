"""Moves tensors between a case's layouts and a kernel's own way of storing them."""

import pickle
import sys
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np

from ...device.plan import Plan
from ...device.runtime.faults import Fault, FaultKind, Location
from ...device.storage import InPlace, Repacked, Stored, View, places, stored_tensors
from ...reference.data.patterns import Arrays
from ...reference.op import Op
from ...reference.tensors.packing import filled, pack, unpack
from ...reference.tensors.tensor import Array, Tensor

if TYPE_CHECKING:  # a worker does not import the kernels
    from ...device.select.selector import Candidate


class Holding:
    """A dispatch's `stored`, in a form that can go to a worker with the plugin's functions."""

    def __init__(self, stored: Stored | None = None) -> None:
        self._is_plain = not stored
        self.stored = stored or {}

    def __bool__(self) -> bool:
        return not self._is_plain

    def __getstate__(self) -> dict[str, Any]:
        sent = (cloudpickle.dumps(dict(self.stored)), sys.path) if self else None
        return {"_is_plain": self._is_plain, "_sent": sent}

    @cached_property
    def stored(self) -> Stored:
        """In a worker. It is read at its first use, so that an error is that of a row."""
        if not (sent := vars(self)["_sent"]):
            return {}
        sys.path += [folder for folder in sent[1] if folder not in sys.path]
        found: Stored = pickle.loads(sent[0])
        return found

    def buffers(self, op: Op, packed: Arrays, poison: int) -> Arrays:
        """What a plan's buffers start with, given the inputs as the case lays them out."""
        if not self:
            return packed
        made, tensors = dict(packed), stored_tensors(op, self.stored)
        logical = {name: unpack(packed[name], each) for name, each in op.input_tensors.items()}
        for name, storage in self.stored.items():
            if isinstance(storage, View):
                # Only poison shows that the gaps of an output were written.
                if name in logical or tensors[name].size > op.tensors[name].size:
                    made[name] = filled(tensors[name].size, tensors[name].dtype.numpy, poison)
                if name in logical:
                    storage.over(made[name], op.tensors[name])[...] = logical[name]
            elif isinstance(storage, Repacked) and name not in op.output_tensors:
                with np.errstate(all="ignore"):
                    made[name] = storage.apply(*(logical[n].copy() for n in storage.sources(name)))
                _require_size(name, made[name], tensors[name])
        for name, storage in self.stored.items():
            if isinstance(storage, InPlace):
                made[name] = made.pop(storage.input)
        return made

    def outputs(self, op: Op, buffers: Arrays, poison: int) -> tuple[Arrays, list[Fault]]:
        """As the case lays them out, and a fault for each whose gaps were written."""
        outputs, faults = dict(buffers), []
        for name, storage in self._of_outputs(op).items():
            tensor, memory = op.tensors[name], buffers[name]
            if isinstance(storage, Repacked):
                numbers = places(tensor, name, storage)
                values = np.empty(tensor.size + 1, memory.dtype)
                values[numbers] = memory
                outputs[name] = pack(values[1:].reshape(tensor.shape), tensor, poison)
                continue
            outputs[name] = pack(storage.over(memory, tensor).copy(), tensor, poison)
            fill = filled(1, np.dtype(f"u{memory.itemsize}"), poison)
            is_written = memory.view(fill.dtype) != fill
            storage.over(is_written, tensor)[...] = False
            if count := np.count_nonzero(is_written):
                text = f"wrote to {count} of the elements between those of {name}, a view"
                faults.append(Fault(FaultKind.SPOILT_PADDING, text, (Location(name),)))
        return outputs, faults

    def placed(self, op: Op, name: str, values: Array, gap: Array, free: Array) -> Array | None:
        """Something of each element of an output, in the order of its buffer, if that is its own.

        `gap` is for the slots that must keep their poison, and `free` for those that need not.
        """
        if not (storage := self._of_outputs(op).get(name)):
            return None
        tensor = op.tensors[name]
        if isinstance(storage, Repacked):
            return np.concatenate([free, values.ravel()])[places(tensor, name, storage)]
        memory = np.repeat(gap, stored_tensors(op, self.stored)[name].size)
        storage.over(memory, tensor)[...] = values
        return memory

    def _of_outputs(self, op: Op) -> Mapping[str, View | Repacked]:
        found = {}
        for name in op.output_tensors:
            own = self.stored.get(name)
            storage = self.stored.get(own.input) if isinstance(own, InPlace) else own
            if isinstance(storage, View | Repacked):
                found[name] = storage
        return found


def holdings_of(*candidates: "Candidate") -> dict[Plan, Holding]:
    return {each.plan: Holding(each.stored) for each in candidates if each.plan and each.stored}


def _require_size(name: str, values: Array, tensor: Tensor) -> None:
    if values.nbytes != tensor.stored_bytes:
        raise ValueError(
            f"the function for {name} gave {values.nbytes} bytes, but {tensor.stored_bytes} for "
            "zeros; the size must not depend on the values"
        )
