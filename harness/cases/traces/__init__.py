"""Traces: the launches that `capture` recorded from a running program, as cases."""
