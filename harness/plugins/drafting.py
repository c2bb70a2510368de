"""Drafts a plugin that wraps a captured kernel, with one launch's values."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import fields
from math import isfinite

import numpy as np

from ...device.arguments import Argument, Image, LocalMemory, SubBuffer, Value, buffer_of
from ...device.codegen.signatures import Parameter, stored_count
from ...device.plan import Plan
from ...reference.op import Op

# Words that other projects' kernels have in their names, the more telling first.
_OP_WORDS = {
    "attention": "attention|attn",
    "rms_norm": "rms",
    "softmax": "soft_?max",
    "rope": "rope",
    "glu": "glu",
    "deconvolution": "deconv",
    "convolution": "conv(?!ert)",
    "pooling": "pool",
    "mvn": "norm|mvn",
    "fully_connected": "mul_m|gemv|linear",
    "gemm": "gemm|matmul",
    "gather": "get_rows|gather",
    "concatenation": "concat",
    "resize": "resize|upscale|interp",
    "reduce": "reduc|sum|mean|argm",
    "eltwise": "add|sub|mul|div|binary",
}
_OPTION = re.compile(r"""(?:-D\s+)?(?:"[^"]*"|'[^']*'|\S)+""")
_TEMPLATE = '''\
"""A draft of a wrapper for {function}, from one captured launch. Its source is {name}.cl.

1. Check that `op` is what the kernel computes, and say in `key` what it takes.
2. In `dispatch`, name the right tensor for each buffer, and work the numbers out from `op`.
3. Have `validate` refuse only what the program never sends.

Then check it with `clverify sweep --plugin {name}.py`.
"""

{imports}from clverify.harness import api


class {title}(api.Kernel[api.{op}]):
    name = "{name}"
    op = api.{op}
    wraps = "{name}.cl"
    build_options = (
{options}    )
    key = api.Key(
        dtypes=(api.DType.F32,),
        layouts=("bf", "bfyx"),
        weights_layouts=("oi", "oiyx"),
        features={features},
    )

    def validate(self, op, device):
        return "it is a draft, whose numbers are still those of one launch"

    def dispatch(self, op, device):
        arguments = {opening}
{arguments}        {closing}
        step = api.Step({step}, arguments=arguments)
        return api.Dispatch([step]){remark}
'''


def likely_op(function: str) -> str:
    found = (name for name, words in _OP_WORDS.items() if re.search(words, function.lower()))
    return next(found, "activation")


def draft(
    plan: Plan, parameters: tuple[Parameter | None, ...], example: Op, name: str
) -> dict[str, str]:
    """The text of each file, by its name. `example` is some case of the kernel's op."""
    (program,), (launch,) = plan.programs, plan.launches
    by_name, tensors = all(parameters), _tensors(plan, example)
    sizes = {each.name: each.tensor.stored_bytes for each in plan.buffers}
    lines = []
    for argument, own in zip(launch.arguments, parameters, strict=True):
        label = f"{own.name!r}: " if own and by_name else ""
        notes = [own.text] if own else []
        notes += [f"{sizes[buffer]:,} bytes"] if (buffer := buffer_of(argument)) else []
        comment = "  # " + _printable("; ".join(notes)) if notes else ""
        lines.append(f"{' ' * 12}{label}{_python(argument, own, tensors)},{comment}\n")
    options = _OPTION.findall(" ".join(program.options))
    step = [launch.entry_point, launch.global_size, launch.local_size]
    offset = f", global_offset={launch.global_offset}" if launch.global_offset else ""
    shared = any(
        own
        and own.kind == "pointer"
        and own.is_read_only
        and tensors.get(buffer_of(each)) == "output"
        for each, own in zip(launch.arguments, parameters, strict=True)
    )
    text = _TEMPLATE.format(
        function=launch.entry_point,
        name=name,
        title=name.title().replace("_", "") + "Kernel",
        op=type(example).__name__,
        imports="import numpy as np\n\n" if any("np." in line for line in lines) else "",
        options="".join(f"{' ' * 8}{each!r},\n" for each in options),
        features=tuple(dict.fromkeys(("batching", *example.required_features()))),
        opening="{" if by_name else "[",
        closing="}" if by_name else "]",
        arguments="".join(lines),
        step=", ".join(map(repr, step)) + offset,
        remark="  # It read and wrote one buffer; see api.InPlace." if shared else "",
    )
    return {f"{name}.py": text, f"{name}.cl": program.source.partition("\n")[2]}


def _tensors(plan: Plan, example: Op) -> Mapping[str | None, str]:
    """A guess for each buffer, by its order."""

    def names(tensors: Mapping[str, object]) -> Iterator[str]:
        yield from tensors
        while True:
            yield next(iter(tensors))

    left = {"input": names(example.input_tensors), "output": names(example.output_tensors)}
    roles = {each.name: each.role for each in plan.buffers}
    used = dict.fromkeys(filter(None, map(buffer_of, plan.launches[0].arguments)))
    # Many kernels declare nothing const, and have their output last.
    if len(used) > 1 and "input" not in roles.values():
        roles |= dict.fromkeys(list(used)[:-1], "input")
    return {name: next(left[roles[name]]) for name in used}


def _python(argument: Argument, own: Parameter | None, tensors: Mapping[str | None, str]) -> str:
    if own and own.kind == "pointer" and not buffer_of(argument):
        return "None"
    if isinstance(argument, Value):
        return _value(bytes.fromhex(argument.hex), own)
    if isinstance(argument, str | SubBuffer):
        return repr(tensors[buffer_of(argument)])
    if isinstance(argument, LocalMemory):
        return f"api.LocalMemory({argument.size})"
    assert argument
    given = {each.name: getattr(argument, each.name) for each in fields(argument)}
    if isinstance(argument, Image):
        given |= {"tensor": tensors[buffer_of(argument)], "is_read_only": None}
    listed = ", ".join(f"{key}={value!r}" for key, value in given.items() if value is not None)
    return f"api.{type(argument).__name__}({listed})"


def _value(data: bytes, own: Parameter | None) -> str:
    numbers = own.numbers if own else None
    if not numbers or len(data) != numbers[0].itemsize * stored_count(numbers[1]):
        return f"np.frombuffer(bytes.fromhex({data.hex()!r}), np.uint8)"
    values = np.frombuffer(data, numbers[0])[: numbers[1]]
    texts = [str(each) if isfinite(each) else f"float('{each}')" for each in values]
    return f"({', '.join(texts)})" if texts[1:] else texts[0]


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)
