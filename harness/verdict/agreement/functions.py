"""Gives a program's functions the error that a driver's own may have.

An angle that comes from an index and a constant moves with no input.
"""

import re

from ....device.plan import Program

_OF_TWO = ("pow", "powr", "pown", "rootn", "atan2", "sincos", "native_powr")
_OF_ONE = (
    *(f"{a}{name}{h}" for a in ("", "a") for name in ("sin", "cos", "tan") for h in ("", "h")),
    *("sinpi", "cospi", "tanpi", "exp", "exp2", "exp10", "expm1", "erf", "erfc", "cbrt"),
    *("log", "log2", "log10", "log1p", "tgamma", "lgamma"),
    *(f"native_{name}" for name in ("sin", "cos", "tan", "exp", "exp2", "log", "log2")),
)
FUNCTIONS = re.compile(rf"\b({'|'.join((*_OF_TWO, *_OF_ONE))})(?=\s*\()")
# A step is 8 to 16 last bits of an f32, which is what OpenCL allows its least exact functions.
_STEPS = 1 << 20


def with_moved_functions(program: Program, direction: int) -> Program:
    """The first argument and the result of each are scaled, by integers to keep their type."""
    # A half stays as it is. It has no such step, and would take these integers for infinity.
    is_half = "sizeof(x) / vec_step(x) == 2"
    scale = f"* ({is_half} ? 1 : {_STEPS + direction}) / ({is_half} ? 1 : {_STEPS})"
    macros = (
        f"#define moved_{name}(x{more}) ({name}((x) {scale}{more}) {scale})\n"
        for names, more in ((_OF_ONE, ""), (_OF_TWO, ", y"))
        for name in names
    )
    source, *options = (
        FUNCTIONS.sub(r"moved_\1", each) for each in (program.source, *program.options)
    )
    return Program("".join(macros) + source, tuple(options))
