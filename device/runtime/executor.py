"""What an executor answers."""

from typing import NamedTuple


class BuiltLimit(NamedTuple):
    """Why kernels cannot be launched as they were built."""

    text: str
    # If their work-groups are too large, the size that is allowed.
    most_items: int | None = None
