"""Tiled matrix products, which convolution and the fully connected ops are lowered to."""
