"""Runs a program on a driver that records its launches. `library/` is that driver."""
