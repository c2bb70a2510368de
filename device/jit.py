"""Turns a kernel's dispatch into a Plan: JIT constants, expanded source and launches."""

import re
from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from math import isinf
from pathlib import Path
from typing import Any

from ..reference.op import Op
from ..reference.tensor import Tensor
from .capabilities import Capabilities
from .kernel import Constants, Dispatch, Kernel
from .machine import build_options
from .placement import ALL_AXES, Placement
from .plan import Buffer, Launch, Plan, Program
from .sizes import one_item_each

_HEADERS = Path(__file__).parent / "include"
_INCLUDE = re.compile(r'\s*#\s*include\s+"(.+)"')
_C_TYPES = {"f32": "float", "f16": "half", "i8": "char", "u8": "uchar", "i32": "int"}
# Half of int's range, so that rounding up to whole tiles and adding two offsets stay inside it.
_LARGEST_NARROW_INDEX = 2**30


def make_plan(kernel: Kernel[Any], op: Op, device: Capabilities, dispatch: Dispatch) -> Plan:
    buffers = buffers_of(op, dispatch.scratch)
    files, steps, output = kernel.source_files, dispatch.steps, op.output_tensors["output"]
    constants = {
        # Oclgrind cannot create a kernel from what its inliner makes of these.
        "FORCE_INLINING": not device.is_oclgrind,
        # Long unrolled code costs a CPU's compiler much time, and gains little.
        "UNROLL_ON_GPU": "NO_UNROLL" if device.is_cpu else "UNROLL",
        "COMPUTE_CAPABILITY": device.compute_capability,
        **_common_constants(op, buffers, dispatch),
        **dispatch.constants,
    }
    if output.alignment_slots:
        files = (*files, _HEADERS / "clear_alignment.cl")
        steps = (one_item_each("clear_alignment", output.stored_size, device, setup=True), *steps)
        constants["OUTPUT_STORED_SIZE"] = output.stored_size
        constants["IS_ALIGNMENT_SLOT(n)"] = Placement(output).alignment_expression()
    body = _definitions(constants) + _expanded_source(files)
    # Entry points are named by content, so equal plans are equal text and programs can be joined.
    suffix = f"_{sha256(body.encode()).hexdigest()[:10]}"
    source = _definitions({"KERNEL_NAME": kernel.name, "ENTRY_SUFFIX": suffix}) + body
    launches = tuple(
        Launch(
            0,
            step.function + suffix,
            step.global_size,
            step.local_size,
            tuple((b.name for b in buffers) if step.arguments is None else step.arguments),
            step.setup,
        )
        for step in steps
    )
    program = Program(source, build_options(kernel.key.machine, device))
    return Plan(kernel.name, (program,), buffers, launches)


def buffers_of(op: Op, scratch: Mapping[str, Tensor]) -> tuple[Buffer, ...]:
    return (
        *(Buffer(name, "input", tensor) for name, tensor in op.input_tensors.items()),
        *(Buffer(name, "output", tensor) for name, tensor in op.output_tensors.items()),
        *(Buffer(name, "scratch", tensor) for name, tensor in scratch.items()),
    )


def _common_constants(op: Op, buffers: tuple[Buffer, ...], dispatch: Dispatch) -> Constants:
    magnitudes = [buffer.tensor.stored_size for buffer in buffers]
    magnitudes += [size for step in dispatch.steps for size in step.global_size]
    magnitudes += [abs(value) for value in dispatch.constants.values() if isinstance(value, int)]
    parameters = (
        f"__global {'const ' * (b.role == 'input')}{_C_TYPES[b.tensor.dtype]}* restrict {b.name}"
        for b in buffers
    )
    constants: dict[str, int | float | str] = {
        "WIDE_INDEX": max(magnitudes) > _LARGEST_NARROW_INDEX,
        "INTEGER_SUM": not op.dtype.is_float,
        "BUFFERS": ", ".join(parameters),
        "PASS_BUFFERS": ", ".join(buffer.name for buffer in buffers),
        "ACTIVATION": op.activation.name.upper(),
        **dict(zip(("ACTIVATION_M", "ACTIVATION_N"), op.activation.parameters, strict=False)),
    }
    for buffer in buffers:
        constants |= _tensor_constants(buffer)
    return constants


def _tensor_constants(buffer: Buffer) -> Constants:
    name, tensor = buffer.name.upper(), buffer.tensor
    at = Placement(tensor)
    constants: dict[str, int | str] = {
        f"DTYPE_OF_{buffer.name}": tensor.dtype,
        f"{name}_SIZE": tensor.size,
    }
    if len(tensor.shape) == 1:
        return constants
    # The n-th element in memory order, blocks aside, has coordinate n / RUN % extent on each axis.
    run = 1
    for axis in at.fastest_first:
        constants[f"{name}_{axis.upper()}"] = at.extents[axis]
        constants[f"{name}_RUN_{axis.upper()}"] = run
        run *= at.extents[axis]
    constants[f"{name}_OFFSET"] = at.offset
    constants[f"{name}_AT({', '.join(ALL_AXES)})"] = at.offset_expression()
    return constants


def _literal(value: int | float | str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        # As an int, a value near 2^31 would overflow when it is rounded up to whole tiles.
        text = str(int(value)) + "L" * (abs(value) > _LARGEST_NARROW_INDEX)
    else:  # hexadecimal keeps every bit
        text = "-" * (value < 0) + "INFINITY" if isinf(value) else f"{value.hex()}f"
    return f"({text})" if text[0] == "-" else text


def _definitions(constants: Constants) -> str:
    return "".join(f"#define {name} {_literal(value)}\n" for name, value in constants.items())


@cache
def _expanded_source(files: tuple[Path, ...]) -> str:
    """The files with each header in place once, and `#line` markers for the build log."""
    included: set[Path] = set()

    def expand(path: Path) -> str:
        lines = [f'#line 1 "{path.name}"']
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            if not (include := _INCLUDE.match(line)):
                lines.append(line)
                continue
            beside = (path.parent / include[1]).resolve()
            header = beside if beside.exists() else (_HEADERS / include[1]).resolve()
            if header not in included:
                included.add(header)
                lines.append(expand(header))
            lines.append(f'#line {number + 1} "{path.name}"')
        return "\n".join(lines)

    return "".join(expand(file) + "\n" for file in files)
