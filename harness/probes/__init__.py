"""Small kernels that hold a driver to the OpenCL specification."""
