"""Driver processes, and the scheduling of work on them."""
