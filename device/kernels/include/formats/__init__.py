"""The OpenCL decoders of the weight formats."""
