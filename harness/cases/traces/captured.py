"""A captured launch, as a case. It brings its own kernel and data, and has no reference."""

import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ....device.arguments import Argument, Image, buffer_of, moved_to
from ....device.capabilities import Capabilities
from ....device.codegen.signatures import Parameter, entry_of
from ....device.plan import Buffer, Launch, Plan, Program
from ....reference.bounds.interval import Expected
from ....reference.data.patterns import Arrays, Pattern
from ....reference.errors import InputError
from ....reference.op import Op
from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Shape, Tensor
from .file import Stored, read_stored
from .records import RecordedDevice

RECORDED = "recorded"
# Judging holds a few results, and works on floats of twice the width.
_WORKING_COPIES = 12
_LANGUAGE = re.compile(r"(?<=-cl-std=CL)[0-9]\.[0-9]")
_HINTS = re.compile(r"(?<!\S)-(cl-no-subgroup-ifp|(cl-(nv|intel|arm|qcom)|qcom)-\S*)")


@dataclass(frozen=True, kw_only=True)
class Captured(Op):
    name = "captured"

    input: Shape = ()
    dtype: DType = DType.U8
    layout: str = "f"
    # The trace as the user named it, the kernel, and a digest of all that the launch was given.
    label: str
    path: Path = field(compare=False)
    program: Program = field(compare=False, repr=False)
    # Its buffers are named by their place in `memory`.
    launch: Launch = field(compare=False, repr=False)
    # Before the launch, and after it.
    memory: tuple[tuple[Stored, Stored], ...] = field(compare=False, repr=False)
    device: RecordedDevice = field(compare=False, repr=False)

    def __post_init__(self) -> None:
        """It has no keys to read."""

    @cached_property
    def id(self) -> str:
        return self.label

    @property
    def kernel(self) -> str:
        return self.launch.entry_point

    @cached_property
    def parameters(self) -> tuple[Parameter | None, ...]:
        entry, count = entry_of(self.program, self.kernel, None), len(self.launch.arguments)
        return entry.parameters if entry and len(entry.parameters) == count else (None,) * count

    @cached_property
    def _names(self) -> list[str]:
        """Each buffer has that of the first parameter that may write it, else that reads it."""
        names: dict[str | None, str] = {}
        numbered = enumerate(zip(self.launch.arguments, self.parameters, strict=True), 1)
        for number, (argument, own) in sorted(numbered, key=lambda each: _only_reads(each[1][1])):
            name = own.name if own and own.name not in names.values() else f"argument {number}"
            names.setdefault(buffer_of(argument), name)
        return [names[str(place)] for place in range(len(self.memory))]

    @cached_property
    def plan(self) -> Plan:
        arguments = tuple(map(self._named, self.launch.arguments, self.parameters))
        pairs = zip(arguments, self.parameters, strict=True)
        writable = {buffer_of(argument) for argument, own in pairs if not _only_reads(own)}
        buffers = tuple(
            Buffer(
                name,
                "output" if name in writable or before.checksum != after.checksum else "input",
                self.input_tensors[name],
            )
            for name, (before, after) in zip(self._names, self.memory, strict=True)
        )
        launch = replace(self.launch, arguments=arguments)
        return Plan(self.kernel, (self.program,), buffers, (launch,))

    def is_at_home(self, device: Capabilities) -> bool:
        """Whether it was captured on that kind of device, whatever the driver's version."""
        then = self.device.platform.strip(), self.device.name.strip()
        return then == (device.platform, device.name)

    def was_made_by(self, device: Capabilities) -> bool:
        return (
            self.is_at_home(device) and self.device.driver_version.strip() == device.driver_version
        )

    def plan_for(self, device: Capabilities) -> Plan:
        """A program's options suit the device that it found. Another would refuse some of them."""
        if self.is_at_home(device):
            return self.plan
        claimed = re.match(r"OpenCL ([0-9]\.[0-9])", device.version)
        latest = claimed[1] if claimed else "1.2"
        # OpenCL 2.1 and 2.2 brought no new language.
        latest = "2.0" if latest.startswith("2") else latest
        options = tuple(
            _LANGUAGE.sub(lambda found: min(found[0], latest), _HINTS.sub("", each))
            for each in self.program.options
        )
        return replace(self.plan, programs=(replace(self.program, options=options),))

    def _named(self, argument: Argument, parameter: Parameter | None) -> Argument:
        if isinstance(argument, Image):
            argument = replace(argument, is_read_only=_only_reads(parameter))
        place = buffer_of(argument)
        return argument if place is None else moved_to(argument, self._names[int(place)])

    def before(self) -> Arrays:
        return self._read(0, self.input_tensors)

    def after(self) -> Arrays:
        """Of the buffers that it may write."""
        return self._read(1, self.output_tensors)

    def _read(self, side: int, wanted: Mapping[str, Tensor]) -> Arrays:
        return {
            name: np.frombuffer(read_stored(self.path, pair[side]), np.uint8)
            for name, pair in zip(self._names, self.memory, strict=True)
            if name in wanted
        }

    @cached_property
    def input_tensors(self) -> dict[str, Tensor]:
        pairs = zip(self._names, self.memory, strict=True)
        return {name: Tensor((before.size,), DType.U8) for name, (before, _) in pairs}

    @property
    def output_tensors(self) -> dict[str, Tensor]:
        return {each.name: each.tensor for each in self.plan.buffers if each.role == "output"}

    @property
    def logical(self) -> Hashable:
        return self.label

    @property
    def flops(self) -> int:
        """Nothing tells them."""
        return 0

    @property
    def bytes_moved(self) -> int:
        """At most: a launch may use only a part of its buffers."""
        return sum(before.size for before, _ in self.memory)

    @property
    def working_bytes(self) -> int:
        return _WORKING_COPIES * self.bytes_moved

    def patterns(self) -> list[Pattern]:
        return [Pattern(RECORDED, lambda _: self.before())]

    def reference(self, inputs: Arrays) -> Iterator[Expected]:
        raise InputError(f"{self.id} is a captured launch, and has no reference")


def _only_reads(parameter: Parameter | None) -> bool:
    return bool(parameter and parameter.is_read_only)
