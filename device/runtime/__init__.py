"""Executors, which build and run plans, and the drivers under them."""
