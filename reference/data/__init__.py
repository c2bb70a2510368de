"""Named, reproducible test data."""
