"""A Plan: everything needed to run one kernel on one case, as plain data."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any, Literal, Self, TypeAlias

from ..reference.errors import InputError
from ..reference.tensors.dtypes import DType
from ..reference.tensors.tensor import Padding, Shape, Tensor

PLAN_FORMAT = 1
# The runtime allocates this much more at each end of a buffer.
GUARD_BYTES = 4096

Role: TypeAlias = Literal["input", "output", "scratch"]


@dataclass(frozen=True)
class Buffer:
    name: str
    role: Role
    tensor: Tensor


@dataclass(frozen=True)
class Scalar:
    dtype: DType
    value: float


@dataclass(frozen=True)
class LocalMemory:
    size: int


# A string names a buffer.
Argument: TypeAlias = str | Scalar | LocalMemory


@dataclass(frozen=True)
class Program:
    source: str
    options: tuple[str, ...]


@dataclass(frozen=True)
class Launch:
    program: int
    entry_point: str
    global_size: Shape
    local_size: Shape
    arguments: tuple[Argument, ...]
    # Set-up launches, such as packing weights, run once and are not timed.
    setup: bool


@dataclass(frozen=True)
class Plan:
    kernel: str
    programs: tuple[Program, ...]
    buffers: tuple[Buffer, ...]
    launches: tuple[Launch, ...]

    @property
    def device_bytes(self) -> int:
        return sum(buffer.tensor.stored_bytes for buffer in self.buffers)

    @cached_property
    def digest(self) -> str:
        return sha256(self.to_json().encode()).hexdigest()

    def to_json(self) -> str:
        return json.dumps({"format": PLAN_FORMAT, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> Self:
        record = json.loads(text)
        if record["format"] > PLAN_FORMAT:
            raise InputError(
                f"this plan has format {record['format']}; upgrade clverify to read it"
            )
        return cls(
            record["kernel"],
            tuple(Program(each["source"], tuple(each["options"])) for each in record["programs"]),
            tuple(_buffer(**each) for each in record["buffers"]),
            tuple(_launch(each) for each in record["launches"]),
        )


def _buffer(name: str, role: Role, tensor: dict[str, Any]) -> Buffer:
    padding = Padding(tuple(tensor["padding"]["lower"]), tuple(tensor["padding"]["upper"]))
    return Buffer(
        name,
        role,
        Tensor(tuple(tensor["shape"]), DType(tensor["dtype"]), tensor["layout"], padding),
    )


def _argument(record: str | dict[str, Any]) -> Argument:
    if isinstance(record, str):
        return record
    if "size" in record:
        return LocalMemory(record["size"])
    return Scalar(DType(record["dtype"]), record["value"])


def _launch(record: dict[str, Any]) -> Launch:
    return Launch(
        record["program"],
        record["entry_point"],
        tuple(record["global_size"]),
        tuple(record["local_size"]),
        tuple(map(_argument, record["arguments"])),
        record["setup"],
    )
