"""Users' own kernels and ops."""
