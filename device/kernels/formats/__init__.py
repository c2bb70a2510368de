"""Products with weights in any format, for `fully_connected` and `experts`."""
