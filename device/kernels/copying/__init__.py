"""What the kernels share whose outputs are copies of input elements."""
