"""Kernels for `activation`."""

from .activation_ref import ActivationRef
from .activation_vectors import ActivationVectors

KERNELS = (ActivationRef(), ActivationVectors())
