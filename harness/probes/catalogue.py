"""Every probe that applies to a device."""

from ...device.capabilities import Capabilities
from . import conversions, extensions, functions, groups, images, limits, samplers, sub_groups
from .probe import Probe


def probes_of(device: Capabilities) -> dict[str, Probe]:
    listed = (
        *limits.probes(),
        *conversions.probes(),
        *functions.probes(),
        *groups.probes(),
        *sub_groups.probes(device),
        *extensions.probes(device),
        *images.probes(device),
        *samplers.probes(device),
    )
    return {probe.name: probe for probe in listed}
