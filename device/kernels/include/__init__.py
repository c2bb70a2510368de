"""OpenCL C headers that any kernel may include."""
