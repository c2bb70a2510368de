"""A device, as the parent knows it."""

from dataclasses import dataclass

from ....device.capabilities import Capabilities
from ....device.runtime.drivers import Driver
from ....device.runtime.executor import Traits


@dataclass(frozen=True)
class Device:
    id: str
    driver: Driver
    index: int
    capabilities: Capabilities
    traits: Traits

    def __str__(self) -> str:
        return f"{self.id} ({self.capabilities.name}, driver {self.capabilities.driver_version})"

    @property
    def options(self) -> list[str]:
        """The words that name it on a command line."""
        return [*["--driver", str(self.driver)] * self.driver.given, "--device", self.id]

    @property
    def title(self) -> str:
        return self.traits.title or f"{self.id} {self.capabilities.driver_version}"

    @property
    def driver_stamp(self) -> str:
        """Keeps one build of the driver from being given the binaries of another."""
        return self.driver.stamp() + self.capabilities.driver_build
