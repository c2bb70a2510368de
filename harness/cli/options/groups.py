"""Lets a command take a group of options as one parameter: a dataclass with a field for each."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it, with each group's fields in the group's place."""
    parameters = inspect.signature(command).parameters
    groups = {
        name: inspect.signature(each.annotation).parameters
        for name, each in parameters.items()
        if isinstance(each.annotation, type) and is_dataclass(each.annotation)
    }

    @wraps(command)
    def ungrouped(**given: Any) -> None:
        grouped = {
            name: parameters[name].annotation(**{option: given.pop(option) for option in options})
            for name, options in groups.items()
        }
        command(**given, **grouped)

    flat = [
        option.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, each in parameters.items()
        for option in groups.get(name, {name: each}).values()
    ]
    ungrouped.__annotations__ = {each.name: each.annotation for each in flat}
    vars(ungrouped)["__signature__"] = inspect.Signature(flat)
    return ungrouped
