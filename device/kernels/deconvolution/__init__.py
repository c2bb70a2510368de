"""Kernels for `deconvolution`."""

from .deconvolution_ref import DeconvolutionRef

KERNELS = (DeconvolutionRef(),)
