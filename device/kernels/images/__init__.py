"""What the kernels share that hold their tensors in images."""
