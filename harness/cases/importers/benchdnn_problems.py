"""One problem of a benchdnn shape file as a case."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ....reference.errors import InputError, quoted
from ....reference.op import Op
from ....reference.tensors.tensor import Shape
from .network import case_of
from .shapes import softmax_keys

_SIZES = ("mb", "ic", "id", "ih", "iw")
KEYS = {
    "conv": ("g", "mb", "ic", "oc", *(value + axis for value in "iokspd" for axis in "dhw")),
    "ip": (*_SIZES, "oc"),
    "bnorm": (*_SIZES, "eps"),
    "softmax": (),
}
_FIELD = re.compile(r"(eps)([0-9.]{1,30}(?:e[-+]?[0-9]{1,3})?)_?|([a-z]{1,9})([0-9]{1,15})_?")
_DIMENSIONS = re.compile(r"(0|[1-9][0-9]{0,14})(x(0|[1-9][0-9]{0,14})){0,11}_?")
_REPEATS = re.compile(r"\*([1-9][0-9]{0,8})$")
_DEFAULT_BATCH, _DEFAULT_EPSILON = 2, "0.0625"


class Problem(NamedTuple):
    name: str
    repeats: int
    # None if it has no elements.
    op: Op | None


class _Axis(NamedTuple):
    input: int
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    lower: int = 0
    upper: int = 0


def problem_of(kind: str, token: str, batch: int, softmax_axis: int) -> Problem:
    """A `batch` of 0 leaves the problem's own."""
    descriptor, _, name = token.lower().partition("n")
    name = token[len(token) - len(name) :].strip('"')
    repeats = _REPEATS.search(name)
    if kind == "softmax":
        op = _softmax(descriptor, batch, softmax_axis)
    else:
        op = _layer(kind, _fields(kind, descriptor), batch)
    return Problem(_REPEATS.sub("", name), int(repeats[1]) if repeats else 1, op)


def _softmax(descriptor: str, batch: int, axis: int) -> Op | None:
    if not _DIMENSIONS.fullmatch(descriptor):
        raise InputError(f"{quoted(descriptor)} is not a softmax problem; write one like 8x1000")
    first, *others = map(int, descriptor.rstrip("_").split("x"))
    shape = (batch or first, *others)
    if axis >= len(shape):
        raise InputError(f"{descriptor} has no axis {axis}; set another with --axis")
    shape, letters = softmax_keys(shape, range(axis, axis + 1))
    return case_of("softmax", input=shape, axis=letters) if all(shape) else None


def _fields(kind: str, descriptor: str) -> dict[str, str]:
    fields, position = {}, 0
    while position < len(descriptor):
        if not (found := _FIELD.match(descriptor, position)):
            raise InputError(
                f"cannot read {quoted(descriptor[position:])} in a {kind} problem; "
                "write keys with whole numbers, as in mb1ic64"
            )
        key, number = filter(None, found.groups())
        if key not in KEYS[kind]:
            raise InputError(f"{kind} has no key '{key}'; its keys are {', '.join(KEYS[kind])}")
        fields[key], position = number, found.end()
    return fields


def _layer(kind: str, fields: dict[str, str], batch: int) -> Op | None:
    epsilon = fields.pop("eps", _DEFAULT_EPSILON)
    numbers = {key: int(text) for key, text in fields.items()}
    batch = batch or numbers.get("mb", _DEFAULT_BATCH)
    axes = _axes({name: _axis(kind, name, numbers) for name in "dhw"})
    shape = (batch or 1, _positive("ic", numbers), *(axis.input for axis in axes))
    if kind == "bnorm":
        op = case_of("batch_norm", input=shape, epsilon=epsilon)
    elif kind == "ip":
        op = case_of("fully_connected", input=shape, outputs=_positive("oc", numbers))
    else:
        op = _convolution(shape, axes, numbers)
    return op if batch else None


def _convolution(shape: Shape, axes: list[_Axis], numbers: Mapping[str, int]) -> Op:
    if not axes:
        raise InputError("a conv problem needs a spatial size; add ih and kh")
    _, window, stride, dilation, lower, upper = zip(*axes, strict=True)
    return case_of(
        "convolution",
        input=shape,
        filters=_positive("oc", numbers),
        window=window,
        stride=stride,
        dilation=dilation,
        padding=lower + upper,
        groups=_positive("g", numbers, 1),
    )


def _positive(key: str, numbers: Mapping[str, int], default: int = 0) -> int:
    if not (value := numbers.get(key, default)):
        raise InputError(f"the problem needs '{key}' with a value above 0")
    return value


def _axes(given: Mapping[str, _Axis | None]) -> list[_Axis]:
    depth, height, width = given.values()
    if depth and bool(height) != bool(width):
        raise InputError("a problem with d must have both h and w, or neither")
    if depth:
        return [depth, height or depth, width or depth]
    return [height, width or height] if height else [width] if width else []


def _toward_zero(dividend: int, divisor: int) -> int:
    return abs(dividend) // divisor * (1 if dividend >= 0 else -1)


def _axis(kind: str, name: str, numbers: Mapping[str, int]) -> _Axis | None:
    if kind != "conv":
        return _Axis(extent) if (extent := numbers.get(f"i{name}")) else None
    stride = _positive(f"s{name}", numbers, 1)
    if stride == 1 and not any(numbers.get(value + name) for value in "iokpd"):
        return None
    extent, taps = _positive(f"i{name}", numbers), _positive(f"k{name}", numbers)
    dilation = numbers.get(f"d{name}", 0) + 1
    span, lower = (taps - 1) * dilation + 1, numbers.get(f"p{name}", 0)
    outputs = numbers.get(f"o{name}") or _toward_zero(extent + 2 * lower - span, stride) + 1
    if outputs < 1:
        raise InputError(f"along {name}, the kernel spans {span} and leaves no output")
    both = (outputs - 1) * stride + span - extent
    if numbers.get(f"o{name}") and f"p{name}" not in numbers:
        lower = _toward_zero(both, 2)
    # Padding that no window reaches changes nothing, and equal sides give the usual case id.
    upper = lower if 0 <= 2 * lower - both < stride else both - lower
    return _Axis(extent, taps, stride, dilation, lower, upper)
