"""Kernels for `fully_connected_grad_weights`."""
