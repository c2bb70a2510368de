"""The executor for a driver on this machine. Its modules load OpenCL, so only workers use them."""
