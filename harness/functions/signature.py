"""Which cases a function is meant for, from a case pattern and from the function's parameters."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from inspect import Parameter, signature
from itertools import islice
from math import prod
from operator import ne
from random import Random
from typing import Any

from ...device.key import Feature, flag_names
from ...reference.errors import InputError, quoted
from ...reference.keys import Count, PerAxis, Syntax
from ...reference.op import Op
from ...reference.ops.activation_layer import ActivationLayer
from ...reference.ops.attention import Attention
from ...reference.ops.shared.formatted_weights import SAME, FormattedWeights
from ..cases.exploring.hints import Hints, of_python
from ..cases.exploring.search import NothingAcceptedError, accepted_samples
from ..cases.exploring.space import DEFAULT, Space
from ..cases.language import EACH, CasePattern

# The parameter that gets the whole case.
CASE = "op"
_ANY = "*"
_SHAPES = re.compile(r"([0-9]{1,9}|\*)([x+]([0-9]{1,9}|\*))+")
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
# These ops have keys that came after functions were written for them. Like a kernel, a function
# gets the features of such a key only if it asks: by a parameter, or in the pattern.
_GROWN_OPS = ("convolution", "fully_connected", "gemm", "softmax", "mvn", "eltwise", "reorder")
_FIRST_FEATURES = frozenset(flag_names(~Feature.NONE))
# A case costs only the scores inside its band, but a plain function holds them all, several times.
_MOST_SCORES = 2**25


def is_open(pattern: CasePattern) -> bool:
    """Whether it leaves sizes to be explored."""
    return any(_ANY in shapes for shapes in pattern.values.get("input", [_ANY]))


def argument_names(pattern: CasePattern) -> set[str]:
    """Those of all that a function may be given, but for the numbered inputs."""
    tensors = (name for op in _examples(_of_pattern(pattern)) for name in op.input_tensors)
    return {CASE, *pattern.op.keys(), *tensors}


def _of_pattern(pattern: CasePattern) -> Space:
    """The op's cases in logical order and f32, as far as the pattern does not say otherwise."""
    op, allowed = pattern.op, dict[str, Sequence[str]]()
    for name, syntax in Op.keys().items():
        if name != "input" and (name != "activation" or op is not ActivationLayer):
            allowed[name] = [_default(syntax)]
    if issubclass(op, FormattedWeights):
        allowed["weights"] = [SAME]
    for name, values in pattern.values.items():
        syntax = op.keys()[name]
        if EACH in values:
            allowed[name] = list(map(str, syntax.choices))
        elif name != "input":
            allowed[name] = [_spelt(name, syntax, text) for text in values]
    shapes = ["".join(text.split()) for text in pattern.values.get("input", ())]
    if wrong := [text for text in shapes if not _SHAPES.fullmatch(text)]:
        raise InputError(f"input={quoted(wrong[0])} is not valid; write one like *x768 or *x*x*x*")
    if shapes:
        allowed["rank"] = [str(text.partition("+")[0].count("x") + 1) for text in shapes]
    fitting = re.compile("|".join(re.escape(text).replace(r"\*", "[0-9]+") for text in shapes))

    def refusal(case: Op) -> str | None:
        given = case.to_text()
        unasked = (name for name in given if name not in pattern.values)
        if any(given[name] in op.keys()[name].on_request for name in unasked):
            return "the pattern does not ask for it"
        return None if not shapes or fitting.fullmatch(given["input"]) else "other sizes"

    hints = Hints.among(int(n) for text in shapes for n in re.findall("[0-9]+", text))
    return Space(op=op, refusal=refusal, allowed=allowed, hints=hints)


def _default(syntax: Syntax[Any]) -> str:
    return str(syntax.default(None)) if syntax.has_fixed_default else DEFAULT


def _spelt(name: str, syntax: Syntax[Any], text: str) -> str:
    """A misspelt word would otherwise only lead to no case being found."""
    return syntax.format(syntax.parse(name, text, None)) if syntax.choices else text


def _examples(space: Space) -> list[Op]:
    """The plainest comes first."""
    try:
        samples = accepted_samples(space, Random(0))
    except NothingAcceptedError:
        raise InputError(f"no case of {space.op.name} has those keys; check their values") from None
    return [each.op for each in sorted(samples, key=lambda each: each.oddness)]


class Signature:
    def __init__(
        self,
        pattern: CasePattern,
        function: Callable[..., Any],
        accepts: Callable[[Op], object] | None,
    ) -> None:
        try:
            self._signature = signature(function)
        except (TypeError, ValueError):
            raise InputError(
                "the implementation must be a function whose parameters can be seen; "
                "wrap it, as in lambda input: f(input)"
            ) from None
        self._parameters = self._signature.parameters
        self._function, self._accepts = function, accepts
        self._base = _of_pattern(pattern)
        examples = _examples(self._base)
        tensors = {name for op in examples for name in op.input_tensors}
        keys = pattern.op.keys()
        self._keys = [n for n in keys if n not in tensors and self._is_key(n, examples)]
        self._own_meanings = [
            name
            for name in keys
            if name in self._parameters and name not in (*tensors, *self._keys, *pattern.values)
        ]
        has_any_name = any(p.kind is Parameter.VAR_KEYWORD for p in self._parameters.values())
        self._by_name = has_any_name or next(iter(examples[0].input_tensors)) in self._parameters
        self._usual_inputs = list(examples[0].input_tensors)
        self._asked = {*pattern.values, *self._parameters}
        self.space = replace(
            self._base,
            refusal=self._refusal,
            allowed=dict(self._allowed(pattern, examples)),
            hints=self._base.hints | of_python(function, accepts),
        )
        # A function that is not told of the axes is written for one rank.
        if not (
            {CASE} & self._parameters.keys() or "axis" in self._keys or "input" in pattern.values
        ):
            self.space = _at_the_usual_rank(self.space)

    def _is_key(self, name: str, examples: Sequence[Op]) -> bool:
        """A parameter such as `axis=-1` has a meaning of its own."""
        if not (parameter := self._parameters.get(name)):
            return False
        default, value = parameter.default, getattr(examples[0], name)
        if isinstance(value, float):
            return True
        return default is Parameter.empty or isinstance(value, type(default))

    def warnings(self) -> Iterator[str]:
        for name in self._own_meanings:
            yield f"{name} was not varied, since its default is not of the key's type; take `op`"

    def _allowed(
        self, pattern: CasePattern, examples: Sequence[Op]
    ) -> Iterator[tuple[str, Sequence[str]]]:
        """A key varies only if the function can learn its value."""
        sees_all = CASE in self._parameters
        for name, values in self._base.allowed.items():
            if name in pattern.values or name not in self._keys:
                yield name, values
        for name, syntax in pattern.op.keys().items():
            # A required size can be read from the tensors' shapes.
            is_shape = name == "input" or (
                syntax.is_required and isinstance(syntax, Count | PerAxis)
            )
            if sees_all or is_shape or name in self._keys or name in self._base.allowed:
                continue
            if syntax.is_required:
                raise InputError(f"give {name} in the pattern, or the function a parameter {name}")
            yield name, _told_by_tensors(name, syntax, examples)

    def _arguments(self, op: Op, arrays: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        named = {name: getattr(op, name) for name in self._keys}
        if CASE in self._parameters:
            named[CASE] = op
        if self._by_name:
            return [], {**named, **arrays}
        # The arrays fill, in their order, the places that nothing else has.
        values, ordered = iter(arrays.values()), list[Any]()
        for name, parameter in self._parameters.items():
            is_free = parameter.default is None and name not in ("out", *self._own_meanings)
            if parameter.kind not in _POSITIONAL:
                break
            if name in named and parameter.default is Parameter.empty:
                ordered.append(named.pop(name))
            elif name in named or not (is_free or parameter.default is Parameter.empty):
                break
            else:
                ordered += islice(values, 1)
        if (rest := list(values)) and not any(
            each.kind is Parameter.VAR_POSITIONAL for each in self._parameters.values()
        ):
            raise TypeError("too many arrays")
        return [*ordered, *rest], named

    def call(self, op: Op, arrays: Mapping[str, Any]) -> Any:
        ordered, named = self._arguments(op, arrays)
        return self._function(*ordered, **named)

    def _refusal(self, op: Op) -> str | None:
        if reason := self._base.refusal(op):
            return reason
        if isinstance(op, Attention) and prod(op.logits_shape) > _MOST_SCORES:
            return "it has over 2^25 scores; give such a case with all its sizes"
        try:
            ordered, named = self._arguments(op, op.input_tensors)
            self._signature.bind(*ordered, **named)
        except TypeError:
            return f"its parameters do not fit the inputs {', '.join(op.input_tensors)}"
        if op.name in _GROWN_OPS and (unasked := self._unasked_features(op)):
            return f"neither the pattern nor a parameter asks for {', '.join(sorted(unasked))}"
        if not self._by_name and any(map(ne, op.input_tensors, self._usual_inputs)):
            return "it takes its arrays in order, and would get one in the place of another"
        return None if not self._accepts or self._accepts(op) else "`accepts` refuses it"

    def _unasked_features(self, op: Op) -> set[str]:
        if not (later := set(op.required_features()) - _FIRST_FEATURES):
            return later
        keys = op.keys()
        given = op.to_text().items()
        with suppress(InputError):
            asked = {
                name: text for name, text in given if name in self._asked or keys[name].is_required
            }
            return later - set(op.from_text(asked).required_features())
        return later

    def takes(self, op: Op) -> bool:
        """For a case that was not drafted, and so may have any keys."""
        given = op.to_text()
        for name, texts in self.space.allowed.items():
            if name != "rank" and not any(_has(op, name, text, given) for text in texts):
                return False
        return self._refusal(op) is None


def _at_the_usual_rank(space: Space) -> Space:
    """The first of the op's ranks at which any case is taken."""
    with suppress(NothingAcceptedError):
        samples = accepted_samples(space, Random(0))
        taken = {len(each.op.input) for each in samples}
        ranks = (rank for rank in samples[0].choices.get("rank", ()) if int(rank) in taken)
        return replace(space, allowed={**space.allowed, "rank": list(map(str, ranks))[:1]})
    return space


def _has(op: Op, name: str, text: str, given: Mapping[str, str]) -> bool:
    if text == DEFAULT:
        return name not in given
    with suppress(InputError):
        return bool(op.keys()[name].parse(name, text, op) == getattr(op, name))
    return False


def _told_by_tensors(name: str, syntax: Syntax[Any], examples: Sequence[Op]) -> list[str]:
    """The default, and the first value for each other set of inputs, such as one with no bias."""
    values = {tuple[str, ...](): _default(syntax)}
    for example in examples if name != "activation" else ():
        usual = {key: text for key, text in example.to_text().items() if key != name}
        for value in syntax.choices:
            with suppress(InputError):
                plain, other = (example.from_text(usual | more) for more in ({}, {name: value}))
                difference = plain.input_tensors.keys() ^ other.input_tensors.keys()
                values.setdefault(tuple(sorted(difference)), value)
    return list(dict.fromkeys(values.values()))
