"""How OpenCL computes each op: kernels, their selector, and a runtime for the plans they make."""
