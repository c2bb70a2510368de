"""Names the devices of several machines in one run."""

from collections import defaultdict

from ...device.capabilities import Capabilities
from .fingerprints import is_same_setup


class DeviceTags:
    """A device keeps its id, unless a different one has it already: the second is `id/2`."""

    def __init__(self) -> None:
        self._seen: dict[str, list[Capabilities]] = defaultdict(list)

    def of(self, name: str, device: Capabilities) -> str:
        name = name.partition("/")[0]
        seen = self._seen[name]
        if not any(is_same_setup(each, device) for each in seen):
            seen.append(device)
        number = next(n for n, each in enumerate(seen, 1) if is_same_setup(each, device))
        return f"{name}/{number}" if number > 1 else name
