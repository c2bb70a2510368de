"""Headers that come before the source of a reorder with that type."""
