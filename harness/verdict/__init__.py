"""Whether outputs are right, and where they are not."""
