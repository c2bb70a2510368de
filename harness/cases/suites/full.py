"""The `full` suite, generated from what each kernel claims and from its block sizes.

Each of a kernel's boundary shapes becomes a case, with a dtype, a layout and a few other values
that the kernel has not met yet. The shapes are used again until none is left. Some faults need
several values together, so the largest shapes also get a value for every key. No device has a say.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from ....device.capabilities import Capabilities
from ....device.kernel import Kernel
from ....device.runtime.binary_cache import BinaryCache, cache_folder
from ....device.select.registry import BUILT_IN, Registry
from ....device.select.reorders import adapted
from ....reference.errors import InputError, errors_at
from ....reference.op import Op
from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Shape
from ...common.source_digest import source_digest
from ..language import CasePattern, parse_case

T = TypeVar("T")
# Values of a case's keys, to be reached together.
_Goal: TypeAlias = tuple[tuple[str, str], ...]

# Baselines and known failures name these, so they stay whatever the kernels come to claim.
_RELEASED = Path(__file__).with_name("full_released.suite")
# With more in one case, a fault in one path could hide behind another.
_MOST_ADDED_VALUES = 4
_REPEATED_VALUES = 3
# Some values suit none of a kernel's shapes, so the search ends when it stops finding any.
_MOST_IDLE_TURNS = 2
_KEPT_BYTES = 2 << 20
# Validation depends on a device's limits only, and this one has room for any kernel.
_DEVICE = Capabilities(
    *("", "gpu", "", "", "", "OpenCL 1.2", "", "FULL_PROFILE", ()),
    compute_units=1,
    max_group_size=1024,
    max_group_extents=(1024,) * 3,
    local_bytes=1 << 16,
    global_bytes=1 << 40,
    max_buffer_bytes=1 << 40,
    float_vector_width=1,
    shares_host_memory=False,
)


def sizes_around(block: int) -> tuple[int, ...]:
    """One short of a block, a whole one, one more, and several blocks with a remainder."""
    return (block - 1, block, block + 1, 2 * block + block // 2)


def boundary_cases(
    kernel: Kernel[Any], registry: Registry, *, largest_only: bool = False
) -> list[Op]:
    texts: list[str] = []
    for template, blocks in kernel.boundaries.items():
        # A template without blocks has no place for a size, and is used once.
        sizes = sorted({size for block in blocks for size in sizes_around(block) if size}) or [0]
        texts += (re.sub(r"\{0?\}", str(n), template) for n in sizes[-1 if largest_only else 0 :])
    with errors_at(f"in the boundaries of {kernel.name}: "):
        patterns = (CasePattern.parse(f"{kernel.op.name}:{text}", registry) for text in texts)
        return list(dict.fromkeys(case for pattern in patterns for case in pattern.cases()))


def takes(kernel: Kernel[Any], op: Op) -> bool:
    """Whether the kernel would on some device."""
    if type(op) is not kernel.op or op.dtype not in kernel.key.dtypes:
        return False
    device, seen = _device_with(tuple(kernel.key.extensions)), adapted(op, kernel.key)
    return not (kernel.key.refusal(seen, device) or kernel.validate(seen, device))


@cache
def _device_with(extensions: tuple[str, ...]) -> Capabilities:
    return replace(_DEVICE, extensions=extensions)


def _shuffled(items: Iterable[T], seed: object) -> list[T]:
    """Unlike `random.shuffle`, this is the same in every Python."""
    return sorted(items, key=lambda item: sha256(f"{item}{seed}".encode()).digest())


class _Coverage:
    """What one kernel has still to meet."""

    def __init__(self, kernel: Kernel[Any]) -> None:
        self.kernel = kernel
        claimed = kernel.key.values
        self._starts: list[_Goal] = [
            (("dtype", str(dtype)), ("layout", layout))
            for dtype, layout in product(claimed["dtype"], claimed["layout"])
        ]
        self._extras: list[_Goal] = []
        for name, syntax in kernel.op.keys().items():
            listed = {*claimed.get(name, syntax.samples), *claimed["weights_layout"]}
            for value in syntax.samples:
                if name == "weights_layout" or value in listed:
                    goals = self._starts if name in ("dtype", "layout") else self._extras
                    goals.append(((name, str(value)),))
        self._unmet = {*self._starts, *self._extras}

    def _taken(self, values: Mapping[str, str], output_shape: Shape | None = None) -> bool:
        try:
            op = self.kernel.op.from_text(values)
            return output_shape in (None, op.output_shape) and takes(self.kernel, op)
        except InputError:
            return False

    def meet(self, op: Op, values: Mapping[str, str]) -> bool:
        """Count a case, written with those values. Returns whether anything in it was new."""
        if not isinstance(op, self.kernel.op):
            return False
        spelt = {name: syntax.format(getattr(op, name)) for name, syntax in op.keys().items()}
        held = {*spelt.items(), *values.items()}
        # It is conversions that need a case.
        held -= {("out_dtype", op.dtype), ("weights", op.dtype)}
        met = {goal for goal in self._unmet if held.issuperset(goal)}
        if not met or not takes(self.kernel, op):
            return False
        self._unmet -= met
        return True

    def dressed(self, shape: Op, turn: int) -> dict[str, str]:
        """The shape's keys, with as much that is unmet as the kernel takes beside them."""
        fixed, seed = shape.to_text(), (shape.id, turn)
        starts = sorted(_shuffled(self._starts, seed), key=lambda goal: goal not in self._unmet)
        values = next(filter(self._taken, (dict(goal) | fixed for goal in starts)), None)
        if values is None:
            return fixed  # the far side of a threshold
        extras = _shuffled(self._extras, seed)
        # Values that were met come back too, so that they are met beside others.
        wanted = [goal for goal in extras if goal in self._unmet] + extras[:_REPEATED_VALUES]
        room = len(values) + _MOST_ADDED_VALUES
        # A value such as `transpose` moves a shape off its boundary, so the first turn has none.
        kept = None if turn else shape.output_shape
        # Twice over, since one value may allow another, as `quant` allows `calibration`.
        for ((name, value),) in wanted * 2:
            fuller = values | {name: value}
            if name not in values and len(values) < room and self._taken(fuller, kept):
                values = fuller
        return values

    def crowded(self, shape: Op) -> Iterator[dict[str, str]]:
        """For floats and for integers, the shape's keys with a demanding value of every other."""
        claimed, fixed = self.kernel.key.values, shape.to_text()
        starts = [dict(goal) | fixed for goal in _shuffled(self._starts, shape.id)]
        for floats in (True, False):
            alike = (v for v in starts if "dtype" in v and DType(v["dtype"]).is_float == floats)
            if values := next(filter(self._taken, alike), None):
                for name, syntax in shape.keys().items():
                    if name not in claimed and name not in values:
                        fuller = (values | {name: str(value)} for value in syntax.demanding)
                        values = next(filter(self._taken, fuller), values)
                yield values


def generate(
    kernels: Sequence[Kernel[Any]], registry: Registry, kept: Sequence[Op] = ()
) -> Iterator[Op]:
    """The `kept` cases, and then what they leave to be met."""
    coverages = [_Coverage(kernel) for kernel in kernels]

    def met_by_all(case: Op, values: Mapping[str, str]) -> Op:
        for coverage in coverages:
            coverage.meet(case, values)
        return case

    yield from (met_by_all(case, case.to_text()) for case in kept)
    kept_shapes = {(case.name, case.input, case.output_shape) for case in kept}

    def is_new(shape: Op) -> bool:
        return (shape.name, shape.input, shape.output_shape) not in kept_shapes

    # The plain kernels come first, and meet most of their values in the others' cases.
    for coverage in reversed(coverages):
        shapes = boundary_cases(coverage.kernel, registry)
        turn, idle_turns = 0, 0
        while idle_turns < _MOST_IDLE_TURNS:
            idle_turns += 1
            for shape in shapes:
                values = coverage.dressed(shape, turn)
                case = shape.from_text(values)
                if coverage.meet(case, values) or (turn == 0 and is_new(shape)):
                    idle_turns = 0
                    yield met_by_all(case, values)
            turn += 1
        for shape in filter(is_new, boundary_cases(coverage.kernel, registry, largest_only=True)):
            yield from map(shape.from_text, coverage.crowded(shape))


@cache
def built_in_cases() -> list[str]:
    """Generating takes some seconds, and depends on clverify's source alone."""
    kept = BinaryCache(cache_folder() / "suites")
    if not (text := kept.get(source_digest())):
        kept.trim(_KEPT_BYTES)
        kept.put(source_digest(), text := "\n".join(_generated()).encode())
    return text.decode().split("\n")


def _generated() -> list[str]:
    kept = [parse_case(line, BUILT_IN) for line in _RELEASED.read_text("utf-8").splitlines()]
    cases = dict.fromkeys(case.id for case in generate(BUILT_IN.kernels, BUILT_IN, kept))
    return sorted(cases, key=lambda case: case.partition(":")[0])
