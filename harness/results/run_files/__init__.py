"""Run files: their format, and reading, writing and merging them."""
