"""What changed between two runs, and which failures are known."""
