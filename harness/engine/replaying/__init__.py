"""Replays captured launches, and judges them with no reference."""
