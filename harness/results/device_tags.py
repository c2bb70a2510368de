"""Names the devices of several machines in one run."""

from collections import defaultdict

from ...device.capabilities import Capabilities
from .fingerprints import fingerprint


class DeviceTags:
    """A device keeps its id, unless a different one has it already: the second is `id/2`."""

    def __init__(self) -> None:
        self._seen: dict[str, list[tuple[str, str]]] = defaultdict(list)

    def of(self, name: str, device: Capabilities) -> str:
        name = name.partition("/")[0]
        if fingerprint(device) not in (seen := self._seen[name]):
            seen.append(fingerprint(device))
        place = seen.index(fingerprint(device))
        return f"{name}/{place + 1}" if place else name
