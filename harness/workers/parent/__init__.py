"""How the parent starts, shares, watches and replaces workers."""
