"""What every other part of the harness may use."""
