"""Preprocesses OpenCL C, and splits it into its functions."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pcpp


class Token(NamedTuple):
    text: str
    # Where it was written, which for a token from a macro is in the macro's definition.
    offset: int


class Function(NamedTuple):
    attributes: list[str]
    # Between its brackets, and from its first brace on.
    parameters: list[Token]
    body: list[Token]


class Outline(NamedTuple):
    functions: dict[str, Function]
    # Whatever else stands at file scope, each up to its semicolon.
    declarations: list[list[str]]

    def reached_from(self, *entry_points: str) -> Iterator[Token]:
        """The bodies of these functions and of all that they call."""
        waiting, left = list(entry_points), dict(self.functions)
        while waiting:
            if function := left.pop(waiting.pop(), None):
                waiting += (token.text for token in function.body if token.text in left)
                yield from function.body


class Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    """It prints nothing and opens no file. Errors are left to the compiler."""

    def __init__(self, macros: Iterable[str] = ()) -> None:
        """Each macro is what would follow a `#define`."""
        super().__init__()
        # Those that conditions asked for, and that were not defined.
        self.unknown: set[str] = set()
        for macro in macros:
            self.define(macro)

    def tokens(self, source: str) -> Iterator[Token]:
        self.parse(source)
        for token in iter(self.token, None):
            if token.value.strip():
                yield Token(token.value, token.lexpos)

    def on_error(self, *_: object) -> None:
        pass

    def on_directive_unknown(self, *_: object) -> bool:
        return True

    def on_file_open(self, *_: object) -> None:
        raise OSError

    def on_include_not_found(self, *_: object) -> None:
        raise pcpp.OutputDirective(pcpp.Action.IgnoreAndRemove)

    def on_unknown_macro_in_defined_expr(self, token: object) -> bool:
        self.unknown.add(vars(token)["value"])
        return False

    def on_unknown_macro_in_expr(self, name: str) -> int:
        self.unknown.add(name)
        return 0


def outline(tokens: Iterable[Token]) -> Outline:
    found = Outline({}, [])
    held: list[Token] = []
    body: list[Token] | None = None
    braces = 0
    for token in _folded(tokens):
        head = [] if token.text != "{" or braces else [t for t in held if not is_attribute(t.text)]
        if head and head[-1].text == ")":
            opening, attributes = _opening(head), [t.text for t in held if is_attribute(t.text)]
            function = Function(attributes, head[opening + 1 : -1], [])
            # Overloads count as one.
            body = found.functions.setdefault(head[opening - 1].text, function).body
            held = []
        braces += (token.text == "{") - (token.text == "}")
        if body is not None:
            body += [token] if braces else []
            body = body if braces else None
        elif token.text == ";" and not braces:
            found.declarations.append([each.text for each in held])
            held = []
        else:
            held.append(token)
    return found


def _opening(tokens: list[Token]) -> int:
    """The place of the bracket that the last token closes."""
    depth = 0
    for place in reversed(range(len(tokens))):
        depth += (tokens[place].text == ")") - (tokens[place].text == "(")
        if not depth:
            return place
    return 0


def _folded(tokens: Iterable[Token]) -> Iterator[Token]:
    """Each attribute becomes one token, so that its brackets are not taken for a function's."""
    attribute: list[Token] = []
    depth = 0
    for token in tokens:
        if not attribute and token.text not in ("__attribute__", "__attribute"):
            yield token
            continue
        attribute.append(token)
        depth += (token.text == "(") - (token.text == ")")
        if attribute[1:] and depth <= 0:
            yield attribute[0]._replace(text="".join(each.text for each in attribute))
            attribute = []


def is_attribute(word: str) -> bool:
    return word.startswith("__attribute")
