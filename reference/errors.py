"""The error that bad input raises, and the wording of its suggestions."""

from collections.abc import Collection
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user typed or supplied is wrong. The message is one line naming the cause."""


def quoted(text: str) -> str:
    """The user's text, short enough and plain enough for a one-line message."""
    return repr(text if len(text) <= 160 else text[:157] + "...")


def suggestion(word: str, choices: Collection[str]) -> str:
    listed = ", ".join(choices)
    close = get_close_matches(word[:100], choices, n=1, cutoff=0.5)
    if not close:
        return f"choose from {listed}"
    return f"did you mean '{close[0]}'?" + (f" (choices: {listed})" if len(listed) < 100 else "")


def choose(word: str, choices: Collection[str], what: str) -> str:
    """Return `word` if it is one of `choices`, or raise with the nearest one."""
    if word not in choices:
        raise InputError(f"unknown {what} {quoted(word)}; {suggestion(word, choices)}")
    return word
