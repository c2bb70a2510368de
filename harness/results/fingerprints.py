"""What makes two devices, or two drivers, the same."""

from ...device.capabilities import Capabilities


def device_key(device: Capabilities) -> str:
    units = f"{device.compute_units} compute unit{'s' * (device.compute_units != 1)}"
    return f"{device.platform}: {device.name}, {units}"


def driver_key(device: Capabilities) -> str:
    return "; ".join((device.driver_version, device.platform_version, *device.build_environment))


def fingerprint(device: Capabilities) -> tuple[str, str]:
    """The kind of hardware, and what the driver says of itself."""
    return device_key(device), driver_key(device)


def is_rebuilt(old: Capabilities, new: Capabilities) -> bool:
    """Whether the drivers' libraries are known to differ. Early run files do not have them."""
    return len({old.driver_build, new.driver_build} - {""}) > 1


def is_same_setup(old: Capabilities, new: Capabilities) -> bool:
    """Then one plan is the same machine code on the same kind of hardware."""
    return fingerprint(old) == fingerprint(new) and not is_rebuilt(old, new)
