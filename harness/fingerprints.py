"""What makes two devices, two drivers, or two copies of clverify the same."""

from functools import cache
from hashlib import sha256
from pathlib import Path

from .. import device as device_package
from .. import harness, reference
from ..device.capabilities import Capabilities
from ..device.includes import wrapped_source
from .plugins import loaded_plugins


def device_key(device: Capabilities) -> str:
    units = f"{device.compute_units} compute unit{'s' * (device.compute_units != 1)}"
    return f"{device.platform}: {device.name}, {units}"


def driver_key(device: Capabilities) -> str:
    return "; ".join((device.driver_version, device.platform_version, *device.build_environment))


def fingerprint(device: Capabilities) -> tuple[str, str]:
    """Where this is equal, one plan is the same machine code on the same kind of hardware."""
    return device_key(device), driver_key(device)


@cache
def source_digest() -> str:
    """Unlike the version number, this tells two commits apart."""
    digest = sha256()
    for package in (reference, device_package, harness):
        for file in sorted(Path(package.__path__[0]).rglob("*"), key=Path.as_posix):
            if file.suffix in (".py", ".cl", ".h", ".suite"):
                digest.update(file.read_text(encoding="utf-8").encode())
    return digest.hexdigest()


def plugins_digest() -> str:
    """Of the plugins' modules and OpenCL files. It is empty without any."""
    plugins = loaded_plugins()
    kernels = [kernel for plugin in plugins for kernel in plugin.kernels]
    texts = sorted(wrapped_source(each.source_files, each.header_folders) for each in kernels)
    modules = sorted(plugin.file.read_bytes() for plugin in plugins)
    return sha256(repr((modules, texts)).encode()).hexdigest() if plugins else ""
