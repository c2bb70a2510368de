"""Driver qualification: probes and phases of cases, within a budget, to one verdict."""
