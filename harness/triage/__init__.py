"""Turns one failure into a bug report."""
