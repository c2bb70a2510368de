"""Kernels whose tiles come and go by bulk copies, which Hopper GPUs make in the background."""
