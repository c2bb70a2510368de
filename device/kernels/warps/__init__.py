"""What kernels share whose warps hold 16-bit operands of the tensor cores in their registers."""
