"""Sweeps in shards, on several devices, and on a cluster."""
