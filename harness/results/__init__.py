"""Rows, what they amount to, and the files that hold them."""
