"""The constant with which a kernel takes any number of inputs."""

from collections.abc import Iterable


def for_each_input(names: Iterable[str], macro: str = "FOR_EACH_INPUT") -> dict[str, str]:
    """FOR_EACH_INPUT(DO) gives DO each buffer's name, and the prefix of its constants."""
    return {f"{macro}(DO)": " ".join(f"DO({name}, {name.upper()})" for name in names)}
