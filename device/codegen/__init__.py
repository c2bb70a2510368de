"""From a kernel's dispatch to the source and the launches of a plan."""
