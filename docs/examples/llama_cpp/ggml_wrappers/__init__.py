"""A module for each family of kernels. Work sizes are those that the host uses on an Intel GPU."""
