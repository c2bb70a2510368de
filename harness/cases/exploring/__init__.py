"""Finds the cases that put an implementation to the test, from what it accepts."""
