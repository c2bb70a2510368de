"""Zero points, for the kernels of convolution, fully connected and gemm."""
