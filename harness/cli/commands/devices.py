from ...common.columns import aligned
from ...common.text import size_text
from ...workers.discovery import discover
from ..options.running import DriverOption
from ..terminal import note


def devices_command(driver: DriverOption = None) -> None:
    """List the OpenCL devices, with the ids that --device takes."""
    inventory = discover(driver)
    inventory.require_any()
    table = [("id", "kind", "name", "driver", "units", "memory", "")]
    for device in inventory.devices:
        facts = device.capabilities
        table.append(
            (
                device.id,
                facts.kind,
                facts.name,
                facts.driver_version,
                str(facts.compute_units),
                size_text(facts.global_bytes),
                "default" if device is inventory.default else "",
            )
        )
    print(*aligned(table, right=(4, 5)), sep="\n")
    for problem in inventory.problems:
        note(problem)
    for silent in inventory.drivers_without_devices:
        note(f"the driver {silent} did not load, or has no device")
