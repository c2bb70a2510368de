"""The executor for Oclgrind, a simulator that reports what real devices let pass."""
