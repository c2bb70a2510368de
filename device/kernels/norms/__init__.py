"""What the kernels of `mvn` and `rms_norm` share."""
