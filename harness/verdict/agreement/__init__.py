"""Judges a launch that has no reference, by whether other results of it agree."""
