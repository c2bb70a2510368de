"""What makes two devices, or two drivers, the same."""

from ...device.capabilities import Capabilities


def device_key(device: Capabilities) -> str:
    units = f"{device.compute_units} compute unit{'s' * (device.compute_units != 1)}"
    return f"{device.platform}: {device.name}, {units}"


def driver_key(device: Capabilities) -> str:
    return "; ".join((device.driver_version, device.platform_version, *device.build_environment))


def fingerprint(device: Capabilities) -> tuple[str, str]:
    """Where this is equal, one plan is the same machine code on the same kind of hardware."""
    return device_key(device), driver_key(device)
