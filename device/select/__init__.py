"""Which kernel takes a case, and with which reorders."""
